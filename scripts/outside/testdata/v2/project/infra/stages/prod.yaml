# Deploy with `cdk deploy -c stage=prod`.

# Pin these, so that the wrong credentials cannot deploy this stage.
account: "123456789012"
region: eu-west-1

retain: true

# Say who hears the alarms. Until then, a deploy needs --parameters AlarmEmailProd=ADDRESS.
alarms:
  email: on-call@example.com

archive:
  versioned: true
  transitions:
    - after: 30d
      class: STANDARD_IA
  expire_after: 365d

consumers:
  payments:
    handler: ./functions/payments
    sqs: {fifo: true}
    strict_order: true
    table: {partition_key: payment_id}
    on_dead_letter: [audit]
  audit:
    handler: ./functions/payments
  webhooks:
    handler: ./functions/webhooks
    long_delays: true
    priorities: {urgent: 5, normal: 2}
    subscribe: [events]
  clicks:
    handler: ./functions/webhooks
    kafka:
      topic: clicks
      cluster: arn:aws:kafka:eu-west-1:123456789012:cluster/main/0a1b2c3d-1111-2222-3333-444455556666-1
      start: earliest
      network:
        vpc: vpc-0a1b2c3d
        subnets: [subnet-0a1b2c3d, subnet-1a1b2c3d]
        security_groups: [sg-0a1b2c3d]
  invoices:
    handler: ./functions/webhooks
    rabbitmq:
      broker: arn:aws:mq:eu-west-1:123456789012:broker:shop:b-1a2b3c
      secret: arn:aws:secretsmanager:eu-west-1:123456789012:secret:shop-AbC123
      queue: invoices
  billing:
    sqs:
      arn: arn:aws:sqs:eu-west-1:123456789012:billing-dlq
      dead_letters: true
      replay_to: arn:aws:sqs:eu-west-1:123456789012:billing

topics:
  events:
