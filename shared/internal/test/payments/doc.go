// Package payments takes the example in functions/payments through docs/guides/payments.md, on the local stack.
package payments
