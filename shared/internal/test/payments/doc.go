// Package payments runs the steps of docs/guides/payments.md on the local stack, using the example in functions/payments.
package payments
