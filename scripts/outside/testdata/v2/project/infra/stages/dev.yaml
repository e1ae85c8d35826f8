# Deploy with `cdk deploy -c stage=dev`.
# third_party/siding/docs/stage-file.md lists every setting.
retain: false

archive:
  expire_after: 7d

consumers:
  payments:
    handler: ./functions/payments
    retry:
      brake: 2m # the longest that messages are held when all of them fail
