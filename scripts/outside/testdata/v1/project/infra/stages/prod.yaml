# Deploy with `cdk deploy -c stage=prod`.

# Pin these, so that the wrong credentials cannot deploy this stage.
# account: "123456789012"
# region: eu-west-1

retain: true

# alarms:
#   email: on-call@example.com

archive:
  versioned: true
  transitions:
    - after: 30d
      class: STANDARD_IA
  expire_after: 365d

consumers:
  payments:
    handler: ./functions/payments
