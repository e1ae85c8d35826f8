# Each form of the Kinesis and DynamoDB sources.
retain: false

x-drill: &drill
  handler: ./functions/drill

consumers:
  clicks:
    <<: *drill
    kinesis: {shards: 2, retention: 2d}

  fanned:
    <<: *drill
    kinesis:
      arn: arn:aws:kinesis:us-east-1:123456789012:stream/events/consumer/siding:1764547200
      kms_key: arn:aws:kms:us-east-1:123456789012:key/events
      retention: 1d
      start: 2026-12-01T00:00:00Z
      ordered: false

  orders:
    <<: *drill
    kinesis: {shards: on-demand}
    table: {partition_key: order_id}
    publishes_to: [clicks]

  audit:
    <<: *drill
    dynamodb: {table_of: orders}

  users:
    <<: *drill
    dynamodb:
      stream: arn:aws:dynamodb:us-east-1:123456789012:table/users/stream/2026-12-01T00:00:00.000
