version: "2"

run:
  timeout: 10m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        # Plain types import only each other.
        types:
          list-mode: lax
          files:
            - "**/shared/message/**"
            - "**/shared/letter/**"
            - "**/shared/internal/retry/**"
            - "**/shared/settings/**"
            - "!$test"
          deny:
            - {pkg: github.com/siding-dlq/siding/, desc: imports run one way; see docs/contributors/architecture.md}
          allow:
            - github.com/siding-dlq/siding/shared/message
            - github.com/siding-dlq/siding/shared/letter
            - github.com/siding-dlq/siding/shared/internal/retry
            - github.com/siding-dlq/siding/shared/settings
            - github.com/siding-dlq/siding/shared/internal/redact
        # Storage imports plain types and other storage.
        storage:
          list-mode: lax
          files:
            - "**/shared/internal/archive/**"
            - "**/shared/internal/awsdeps/**"
            - "**/shared/internal/blobstore/**"
            - "**/shared/internal/handoff/**"
            - "**/shared/internal/ledger/**"
            - "**/shared/internal/manifest/**"
            - "**/shared/internal/metrics/**"
            - "**/shared/internal/sqsio/**"
            - "**/shared/internal/wire/**"
            - "!$test"
          deny:
            - {pkg: github.com/siding-dlq/siding/, desc: imports run one way; see docs/contributors/architecture.md}
          allow:
            - github.com/siding-dlq/siding/shared/message
            - github.com/siding-dlq/siding/shared/letter
            - github.com/siding-dlq/siding/shared/internal/retry
            - github.com/siding-dlq/siding/shared/settings
            - github.com/siding-dlq/siding/shared/internal/redact
            - github.com/siding-dlq/siding/shared/internal/archive
            - github.com/siding-dlq/siding/shared/internal/awsdeps
            - github.com/siding-dlq/siding/shared/internal/blobstore
            - github.com/siding-dlq/siding/shared/internal/handoff
            - github.com/siding-dlq/siding/shared/internal/ledger
            - github.com/siding-dlq/siding/shared/internal/manifest
            - github.com/siding-dlq/siding/shared/internal/metrics
            - github.com/siding-dlq/siding/shared/internal/sqsio
            - github.com/siding-dlq/siding/shared/internal/wire
        # The engine and the sources add only themselves.
        engine:
          list-mode: lax
          files:
            - "**/shared/consumer/**"
            - "**/shared/internal/engine/**"
            - "**/shared/internal/adapt/**"
            - "**/shared/internal/source/**"
            - "**/shared/internal/process/**"
            - "!$test"
          deny:
            - {pkg: github.com/siding-dlq/siding/, desc: imports run one way; see docs/contributors/architecture.md}
          allow:
            - github.com/siding-dlq/siding/shared/message
            - github.com/siding-dlq/siding/shared/letter
            - github.com/siding-dlq/siding/shared/internal/retry
            - github.com/siding-dlq/siding/shared/settings
            - github.com/siding-dlq/siding/shared/internal/redact
            - github.com/siding-dlq/siding/shared/internal/archive
            - github.com/siding-dlq/siding/shared/internal/awsdeps
            - github.com/siding-dlq/siding/shared/internal/blobstore
            - github.com/siding-dlq/siding/shared/internal/handoff
            - github.com/siding-dlq/siding/shared/internal/ledger
            - github.com/siding-dlq/siding/shared/internal/manifest
            - github.com/siding-dlq/siding/shared/internal/metrics
            - github.com/siding-dlq/siding/shared/internal/sqsio
            - github.com/siding-dlq/siding/shared/internal/wire
            - github.com/siding-dlq/siding/shared/internal/engine
            - github.com/siding-dlq/siding/shared/internal/adapt
            - github.com/siding-dlq/siding/shared/consumer
            - github.com/siding-dlq/siding/shared/internal/source
            - github.com/siding-dlq/siding/shared/internal/process
            - github.com/siding-dlq/siding/shared/internal/supervisor
            - github.com/siding-dlq/siding/shared/internal/crashreport
            - github.com/siding-dlq/siding/shared/internal/once
            - github.com/siding-dlq/siding/shared/internal/strict
            - github.com/siding-dlq/siding/shared/internal/brake
            - github.com/siding-dlq/siding/shared/internal/ratelimit
            - github.com/siding-dlq/siding/shared/internal/errkind
            - github.com/siding-dlq/siding/shared/internal/payload
            - github.com/siding-dlq/siding/shared/internal/framing
        lambdas:
          files:
            - "**/shared/internal/lambdas/**"
            - "**/shared/publisher/**"
            - "!$test"
          deny:
            - {pkg: github.com/siding-dlq/siding/shared/internal/operator, desc: a function links no operator tool or emulator}
            - {pkg: github.com/siding-dlq/siding/shared/internal/emulate, desc: a function links no operator tool or emulator}
            - {pkg: github.com/siding-dlq/siding/shared/local, desc: a function links no operator tool or emulator}
            - {pkg: github.com/siding-dlq/siding/shared/plan, desc: a function links no operator tool or emulator}
        entry:
          files:
            - "**/shared/**"
            - "!**/shared/entry/**"
          deny:
            - {pkg: github.com/siding-dlq/siding/shared/entry, desc: only main packages and their tests import shared/entry}
        harnesses:
          files:
            - "$all"
            - "!$test"
            - "!**/shared/internal/test/**"
            - "!**/shared/entry/testkit/**"
            - "!**/shared/e2e/**"
          deny:
            - {pkg: github.com/siding-dlq/siding/shared/internal/test, desc: product code imports no test harness}
            - {pkg: github.com/siding-dlq/siding/shared/entry/testkit, desc: product code imports no test harness}
        json:
          files:
            - "$all"
            - "!**/shared/internal/wire/**"
          deny:
            - {pkg: github.com/goccy/go-json, desc: only shared/internal/wire imports it}
        width:
          files:
            - "$all"
            - "!**/shared/internal/operator/**"
          deny:
            - {pkg: github.com/clipperhouse/, desc: only the operator tools link the display width tables}
        cdk:
          files:
            - "$all"
            - "!**/infra/**"
          deny:
            - {pkg: github.com/aws/aws-cdk-go, desc: only infra imports CDK}
            - {pkg: github.com/aws/constructs-go, desc: only infra imports CDK}
            - {pkg: github.com/aws/jsii-runtime-go, desc: only infra imports CDK}
            - {pkg: github.com/siding-dlq/siding/infra, desc: only infra imports CDK}
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      # Unchecked Close and print calls, whose errors nothing can act on.
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
