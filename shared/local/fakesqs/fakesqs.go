// Package fakesqs has the types that a test needs to inject faults into the
// local stack's SQS, through Stack.SQS().SetHook.
package fakesqs

import "github.com/siding-dlq/siding/shared/internal/emulate/sqs"

type (
	// Server is the local stack's SQS.
	Server = sqs.Server
	// Limits are a queue's limits, which a test can scale down.
	Limits = sqs.Limits
	// Call is a request that a hook is asked about.
	Call = sqs.Call
	// Entry is one message of a Call.
	Entry = sqs.Entry
	// Fault is a hook's answer. The zero value lets the call succeed.
	Fault = sqs.Fault
)
