// Package fakesqs has the types that a test needs to inject faults into the
// local stack's SQS, through Stack.SQS().SetHook.
package fakesqs

import (
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/siding-dlq/siding/shared/internal/emulate/sqs"
)

// Server is the local stack's SQS.
type Server interface {
	// SetHook asks hook about each later call. Nil removes it.
	SetHook(hook func(Call) Fault)
	// PeakInFlight returns the most messages that a queue has had in flight.
	PeakInFlight(queue string) int
	// Contents returns how many messages a queue holds, and whether one can be received now.
	Contents(queue string) (messages int, ready bool)
	// Client returns a client that reaches the queues within this process.
	Client() *awssqs.Client
}

type (
	// Limits are a queue's limits, which a test can scale down.
	Limits = sqs.Limits
	// Call is a request that a hook is asked about.
	Call = sqs.Call
	// Entry is one message of a Call.
	Entry = sqs.Entry
	// Fault is a hook's answer. The zero value lets the call succeed.
	Fault = sqs.Fault
)
