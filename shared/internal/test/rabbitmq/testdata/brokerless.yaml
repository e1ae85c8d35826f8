retain: false

x-drill: &drill
  handler: ./functions/drill
  timeout: 1s
  function_timeout: 4s
  visibility: 5s
  retry:
    attempts: 1
  archive:
    interval: 1s

x-broker: &broker
  broker: arn:aws:mq:us-east-1:000000000000:broker:local:b-local
  secret: arn:aws:secretsmanager:us-east-1:000000000000:secret:rabbitmq-Local0

consumers:
  samples:
    <<: *drill
    rabbitmq: {<<: *broker, queue: samples}

  unmarked:
    <<: *drill
    rabbitmq: {<<: *broker, queue: unmarked}

  redelivered:
    <<: *drill
    rabbitmq: {<<: *broker, queue: redelivered}

  cut-off:
    <<: *drill
    rabbitmq: {<<: *broker, queue: cut-off}
