# The stage that `go tool siding local` runs. Its waits are short.
retain: false

consumers:
  payments:
    handler: ./functions/payments
    timeout: 5s
    archive:
      interval: 1s
