# LocalStack, for scripts/localstack. See docs/contributors/test-suites.md#localstack.
name: siding

services:
  localstack:
    image: ${LOCALSTACK_IMAGE:-localstack/localstack:2026.08.3}
    ports:
      # Loopback only: it checks no credentials, and it can start containers.
      - "127.0.0.1:${LOCALSTACK_PORT:-4566}:4566"
    environment:
      LOCALSTACK_AUTH_TOKEN: ${LOCALSTACK_AUTH_TOKEN:?LocalStack needs an auth token; see docs/contributors/test-suites.md#localstack}
      DISABLE_EVENTS: "1"
      # Skip a resource that it does not emulate, such as the dashboard.
      CFN_IGNORE_UNSUPPORTED_RESOURCE_TYPES: "1"
      # An arm64 function starts slowly on an x86 host.
      LAMBDA_RUNTIME_ENVIRONMENT_TIMEOUT: "120"
    volumes:
      # It runs each function in a container of its own.
      - /var/run/docker.sock:/var/run/docker.sock
