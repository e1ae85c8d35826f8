package memstack

import (
	"context"
	"fmt"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
)

// These are the values of Call.Service.
const (
	SQS    = "sqs"
	S3     = "s3"
	Ledger = "ledger"
)

// Call is an AWS call that a process made. A ledger call has an entry for each
// row that it names. An S3 call has the object's key in Queue.
type Call struct {
	Service string
	fakesqs.Call
}

// Calls returns the calls that processes have made. The pollers' calls are left out.
func (s *Stage) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

func (s *Stage) faultFor(call Call) fakesqs.Fault {
	p := ProcessOf(call.Context)
	if p == nil {
		return fakesqs.Fault{}
	}
	if awsdeps.Sleep(call.Context, s.options.Latency) != nil || !p.Alive() {
		return fakesqs.Fault{Fail: true}
	}
	if !s.options.DiscardCalls {
		s.mu.Lock()
		s.calls = append(s.calls, call)
		s.mu.Unlock()
	}
	if s.Fault == nil {
		return fakesqs.Fault{}
	}
	return s.Fault(call)
}

// callStore simulates a call to the bucket or the ledger, and injects the fault chosen for
// it. apply receives the IDs of the entries that must fail, and must skip those entries.
func (s *Stage) callStore(ctx context.Context, call Call, apply func(except []string) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	call.Context = ctx
	fault := s.faultFor(call)
	failure := fmt.Errorf("%s %s failed", call.Service, call.Action)
	if fault.Fail || fault.Throttle {
		return failure
	}
	err := apply(fault.FailEntries)
	if fault.LoseReply || len(fault.FailEntries) > 0 {
		return failure
	}
	return err
}
