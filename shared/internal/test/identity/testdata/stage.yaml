retain: false

x-drill: &drill
  handler: ./functions/drill
  timeout: 1s
  function_timeout: 4s
  visibility: 5s

consumers:
  kafka:
    <<: *drill
    kafka: {brokers: [localhost:9092], auth: none, start: earliest, topic: remade}

  rabbit:
    <<: *drill
    archive: {interval: 1s}
    rabbitmq:
      broker: arn:aws:mq:us-east-1:000000000000:broker:local:b-local
      secret: arn:aws:secretsmanager:us-east-1:000000000000:secret:rabbitmq-Local0
      queue: long

  twins:
    <<: *drill
    archive: {interval: 1s}
    rabbitmq:
      broker: arn:aws:mq:us-east-1:000000000000:broker:local:b-local
      secret: arn:aws:secretsmanager:us-east-1:000000000000:secret:rabbitmq-Local0
      queue: twins
