# The example of docs/guides/payments.md, for `siding local --stage payments`.
retain: false

archive:
  timeout: 5s

consumers:
  payments:
    handler: ./functions/payments
    sqs: {fifo: true}
    strict_order: true
    timeout: 4s
    function_timeout: 12s
    visibility: 13s
    environment:
      PROVIDER_URL: http://127.0.0.1:8099
