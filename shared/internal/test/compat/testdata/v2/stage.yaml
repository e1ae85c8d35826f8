consumers:
  orders:
    handler: ./handler
  mail:
    handler: ./handler
  search:
    handler: ./handler
  payments:
    handler: ./handler
    sqs: {fifo: true}
    strict_order: true
    concurrency: 1
  clicks:
    handler: ./handler
    kafka: {topic: clicks, brokers: [localhost:9092], auth: none, start: earliest, partitions: 1}
  accounts:
    handler: ./handler
    kafka: {topic: accounts, brokers: [localhost:9092], auth: none, start: earliest, partitions: 1}
    strict_order: true
  invoices:
    handler: ./handler
    rabbitmq:
      broker: arn:aws:mq:us-east-1:111122223333:broker:b:b-1
      secret: arn:aws:secretsmanager:us-east-1:111122223333:secret:s-AbCdEf
      queue: rig
