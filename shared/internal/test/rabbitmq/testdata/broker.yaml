retain: false

x-quick: &quick
  timeout: 1s
  function_timeout: 4s
  visibility: 5s
  archive:
    interval: 1s

x-broker: &broker
  broker: arn:aws:mq:us-east-1:000000000000:broker:local:b-local
  secret: arn:aws:secretsmanager:us-east-1:000000000000:secret:rabbitmq-Local0
  endpoint: amqps://localhost:5671

consumers:
  drill-rabbit:
    <<: *quick
    handler: ./functions/drill
    rabbitmq: {<<: *broker, queue: drill}

  dead:
    <<: *quick
    rabbitmq: {<<: *broker, queue: dead, dead_letters: true}
    on_dead_letter:
      - {consumer: notified, reasons: [overflow]}

  notified:
    <<: *quick
    handler: ./functions/drill
