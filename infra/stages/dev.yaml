# Deploy with `cdk deploy -c stage=dev`. docs/reference/stage-file.md lists every setting.
retain: false

archive:
  expire_after: 7d

# Many failures in a row look like an outage. A short brake lets a trial with bad
# messages settle soon.
x-retry: &retry
  brake: 2m

consumers:
  orders:
    handler: ./functions/orders
    retry: *retry
    table:
      partition_key: order_id
    publishes_to: [orders]
    long_delays: true
    on_dead_letter:
      - consumer: orders-notify
        reasons: [exhausted, rejected, timeout, crashed, redriven]

  orders-notify:
    handler: ./functions/orders-notify
    retry: *retry

  drill:
    handler: ./functions/drill
    retry: *retry
    timeout: 5s

  drill-fifo:
    handler: ./functions/drill
    retry: *retry
    sqs:
      fifo: true
    timeout: 5s
