package local

import (
	"context"
	"errors"
	"fmt"
	"sync"

	fakelambda "github.com/siding-dlq/siding/shared/internal/emulate/lambda"
	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
)

const (
	// spareEnvironments is how many environments a function gets beyond what its pollers need, so that
	// a direct invocation need not wait for a batch. The total is still limited to poller.MaxProcesses.
	spareEnvironments = 2
	// urlEnvironments is how many requests to a function's URL run at once.
	urlEnvironments = 8
)

// run gives each function a pool of environments, opens the gateway and starts the pollers.
func (s *Stack) run(ctx context.Context, functions []fakelambda.Function) error {
	emulator, err := s.builder.Build(ctx, fakelambda.Target{Package: fakelambda.EmulatorPackage})
	if err != nil {
		return err
	}
	for i, f := range functions {
		f.Region, f.Endpoint, f.AccessKeyID = s.gateway.region, s.Endpoint(), fmt.Sprintf("SIDINGLOCAL%09d", i)
		size := spareEnvironments
		for _, m := range s.feeds {
			if m.function == f.Name {
				size += m.concurrency
			}
		}
		if f.Name == s.gateway.publish {
			size += urlEnvironments
		}
		if s.debugs(f.Name) {
			f.PIDFile, size = s.pidFile(), 1
		}
		pool := fakelambda.NewPool(emulator, f, min(size, poller.MaxProcesses), s.logs)
		s.onClose(pool.Close)
		s.gateway.pools[f.Name], s.gateway.callers[f.AccessKeyID] = pool, f.Name
	}
	go func() { _ = s.gateway.server.Serve(s.gateway.listener) }() // it ends with gateway.close

	polling, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	for _, m := range s.feeds {
		running.Go(func() { m.poll(polling) })
	}
	s.onClose(running.Wait)
	if s.debugged != nil {
		running.Go(func() { s.offerDebugger(polling) })
	}
	s.onClose(stop)
	return nil
}

// reporter returns a function that prints the stack's own errors to Progress. It
// leaves out a function's errors, which are in that function's log.
func (s *Stack) reporter(function string) func(error) {
	return func(err error) {
		if _, fromFunction := errors.AsType[*fakelambda.FunctionError](err); !fromFunction {
			_, _ = fmt.Fprintf(s.progress, "%s: %v\n", function, err)
		}
	}
}
