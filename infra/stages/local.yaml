# The stage that `siding local` and `siding demo` run. Its timeouts and its brake
# are short, so that a hang, a crash or a run of bad messages settles in seconds.
retain: false

archive:
  expire_after: 7d
  timeout: 5s

x-quick: &quick
  timeout: 1s
  function_timeout: 4s
  visibility: 5s
  retry:
    brake: 10s

x-drill: &drill
  <<: *quick
  handler: ./functions/drill
  archive:
    interval: 1s

topics:
  drills:

publish:
  to: [drill, drill-fifo, drill-kafka, drill-kinesis, drill-rabbit, drill-priority, drill-limited, drill-full, drills, orders]
  default: drill

consumers:
  drill:
    <<: *drill
    long_delays: true

  drill-fifo:
    <<: *quick
    handler: ./functions/drill
    sqs:
      fifo: true

  # The local stack puts the topic on its own broker, whatever `brokers` says.
  drill-kafka:
    <<: *quick
    handler: ./functions/drill
    kafka:
      topic: drill
      brokers: [localhost:9092]
      auth: none
      start: earliest
      partitions: 3

  drill-kinesis:
    <<: *quick
    handler: ./functions/drill
    kinesis:
      shards: 1

  # The local stack reads the queue on the broker that --rabbitmq names.
  drill-rabbit:
    <<: *drill
    rabbitmq:
      broker: arn:aws:mq:us-east-1:000000000000:broker:local:b-local
      endpoint: amqps://localhost:5671
      secret: arn:aws:secretsmanager:us-east-1:000000000000:secret:rabbitmq-Local0
      queue: drill

  drill-priority:
    <<: *drill
    priorities: {urgent: 4, normal: 2, low: 2}
    subscribe: [drills]

  drill-limited:
    <<: *drill
    ttl: 1m
    max_length: 10
    on_overflow: dead-letter
    subscribe:
      - topic: drills
        routing_keys: [limited.#]
    on_dead_letter:
      - consumer: drill-notices
        reasons: [expired, overflow, rejected]

  drill-notices: *drill

  drill-full:
    <<: *drill
    max_length: 10

  orders:
    <<: *drill
    handler: ./functions/orders
    environment:
      PAY_WITHIN: 10s
    table:
      partition_key: order_id
    publishes_to: [orders]
    long_delays: true
    on_dead_letter:
      - consumer: orders-notify
        reasons: [exhausted, rejected, timeout, crashed, redriven]

  orders-notify:
    <<: *drill
    handler: ./functions/orders-notify
