# The stage that `go tool siding local` runs. Its waits are short.
retain: false

consumers:
  payments:
    handler: ./functions/payments
    timeout: 5s
    retry:
      brake: 10s # the longest that messages are held when all of them fail
    archive:
      interval: 1s
