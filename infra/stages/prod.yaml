# Deploy with `cdk deploy -c stage=prod`. docs/reference/stage-file.md lists every setting.

# Pin these, so that the wrong credentials cannot deploy this stage.
# account: "123456789012"
# region: eu-west-1

retain: true

# Say who hears the alarms. Until then, a deploy needs --parameters AlarmEmailProd=ADDRESS.
# alarms:
#   email: on-call@example.com

archive:
  versioned: true
  transitions:
    - after: 30d
      class: STANDARD_IA
  expire_after: 365d

consumers:
  orders:
    handler: ./functions/orders
    table:
      partition_key: order_id
    publishes_to: [orders]
    long_delays: true
    on_dead_letter:
      - consumer: orders-notify
        reasons: [exhausted, rejected, timeout, crashed, redriven]

  orders-notify:
    handler: ./functions/orders-notify
