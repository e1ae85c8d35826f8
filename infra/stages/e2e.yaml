# The stage that scripts/e2e deploys, tries and removes. It holds nothing but drills.
retain: false
log_retention: 1d

archive:
  timeout: 10s

# The timeouts leave room for a cold start, and yet a crash settles in minutes.
# The caps keep the stage near the ten concurrent invocations of a new account.
x-drill: &drill
  handler: ./functions/drill
  memory: 512
  timeout: 3s
  function_timeout: 20s
  visibility: 30s
  max_concurrency: 2
  retry:
    brake: 10s
    max_concurrency: 2

consumers:
  drill:
    <<: *drill
    archive:
      interval: 1s

  drill-fifo:
    <<: *drill
    sqs:
      fifo: true
