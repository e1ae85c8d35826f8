package memstack

import (
	"context"
	"fmt"
	"slices"

	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
)

// The services that a Call can be to.
const (
	SQS    = "sqs"
	S3     = "s3"
	Ledger = "ledger"
)

// Call is a call that a process made. One to the ledger has an entry for each
// row that it names, and one to S3 has its key as Queue.
type Call struct {
	Service string
	fakesqs.Call
}

// Calls returns the calls that processes have made, and so not the pollers'.
func (s *Stage) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

func (s *Stage) fate(call Call) fakesqs.Fault {
	p := ProcessOf(call.Context)
	switch {
	case p == nil:
		return fakesqs.Fault{}
	case !p.Alive():
		return fakesqs.Fault{Fail: true}
	}
	s.mu.Lock()
	s.calls = append(s.calls, call)
	s.mu.Unlock()
	if s.Fault == nil {
		return fakesqs.Fault{}
	}
	return s.Fault(call)
}

// gate makes a call to a store, as far as its fault lets it. Apply is given the
// IDs of the entries to leave out.
type gate func(ctx context.Context, call Call, apply func(except []string) error) error

func (s *Stage) gate(ctx context.Context, call Call, apply func(except []string) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	call.Context = ctx
	fault := s.fate(call)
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
