# A stage that uses every option that changes the template.
account: "123456789012"
region: eu-west-1
kms_key: arn:aws:kms:eu-west-1:123456789012:key/11111111-1111-1111-1111-111111111111
retain: true
log_retention: 90d
permissions_boundary: arn:aws:iam::123456789012:policy/teams/boundary
tags: {team: shop, cost centre: "010"}

alarms:
  email: on-call@example.com

archive:
  versioned: true
  timeout: 2m
  transitions:
    - after: 30d
      class: STANDARD_IA
    - after: 90d
      class: GLACIER_IR
  expire_after: never

topics:
  news:
  trades: {fifo: true}

publish:
  to: [ranked, configured, rabbit, news]

consumers:
  tuned:
    handler: ./functions/drill
    memory: 512
    environment:
      GREETING: 'say "hi" <now>'
    vpc:
      subnets: [subnet-0a1b2c3d, subnet-1a1b2c3d]
      security_groups: [sg-0a1b2c3d]
    grants:
      - actions: [dynamodb:PutItem]
        resources: [arn:aws:dynamodb:eu-west-1:123456789012:table/orders]
    batch_size: 100
    batch_window: 5s
    max_concurrency: 20
    reserved_concurrency: 25
    archive:
      interval: 5m
    alarms:
      dlq_depth: 25
      source_age: 2h
      retry_age: 3h
      archiver_stuck: 20m
      outage: 10m

  configured:
    handler: ./functions/drill
    sqs:
      arn: arn:aws:sqs:eu-west-1:123456789012:payments.fifo
      kms_key: arn:aws:kms:eu-west-1:123456789012:key/22222222-2222-2222-2222-222222222222

  unmanaged:
    handler: ./functions/drill
    archive: false
    sqs:
      arn: arn:aws:sqs:eu-west-1:123456789012:billing
      configure: false

  ranked:
    handler: ./functions/drill
    long_delays: true
    priorities: {urgent: 20, normal: 5}
    max_length: 1000
    on_overflow: dead-letter
    subscribe:
      - topic: news
        routing_keys: [order.placed, refund.#]
    on_dead_letter: [ordered]
    publishes_to: [trades]
    table: {partition_key: id, sort_key: step, ttl_attribute: gone}

  ordered:
    handler: ./functions/drill
    sqs: {fifo: true}
    subscribe:
      - trades
      - topic: arn:aws:sns:eu-west-1:999999999999:prices.fifo
        filter: {market: [paris, {prefix: lon}], size: [{numeric: [">", 10]}]}
    tracing: true
    layers:
      - arn:aws:lambda:eu-west-1:999999999999:layer:telemetry:7
      - arn:aws:lambda:eu-west-1:999999999999:layer:agent:1
    tags: {team: trading}
    payload_buckets: [shop.payloads]
    glue_schemas: true
    secrets:
      stripe:
        arn: arn:aws:secretsmanager:eu-west-1:123456789012:secret:stripe-AbC123
        kms_key: arn:aws:kms:eu-west-1:123456789012:key/55555555-5555-5555-5555-555555555555
        local: only-on-a-laptop
      token:
        parameter: /shop/token
        kms_key: arn:aws:kms:eu-west-1:123456789012:key/66666666-6666-6666-6666-666666666666

  rabbit:
    handler: ./functions/drill
    batch_size: 50
    rate: 100/s
    rabbitmq:
      broker: arn:aws:mq:eu-west-1:123456789012:broker:main:b-0a1b2c3d
      endpoint: amqps://b-0a1b2c3d.mq.eu-west-1.on.aws:5671
      secret: arn:aws:secretsmanager:eu-west-1:123456789012:secret:rabbit-AbC123
      secret_kms_key: arn:aws:kms:eu-west-1:123456789012:key/44444444-4444-4444-4444-444444444444
      virtual_host: shop
      queue: orders
      network: {vpc: vpc-0a1b2c3d, subnets: [subnet-0a1b2c3d], security_groups: [sg-1a1b2c3d]}

  rabbit-dead:
    rabbitmq:
      broker: arn:aws:mq:eu-west-1:123456789012:broker:main:b-0a1b2c3d
      endpoint: amqps://b-0a1b2c3d.mq.eu-west-1.on.aws:5671
      secret: arn:aws:secretsmanager:eu-west-1:123456789012:secret:rabbit-dead-AbC123
      queue: dead
      dead_letters: true
