package local

import (
	"context"
	"errors"
	"fmt"
	"sync"

	fakelambda "github.com/siding-dlq/siding/shared/internal/emulate/lambda"
	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
)

// spareEnvironments let direct invocations run while every poller is busy.
const spareEnvironments = 2

// urlEnvironments are for requests to a function's URL. Any more wait.
const urlEnvironments = 8

// deployed is a function with its mappings, from a plan or read back from an
// emulator. Run fills in how it reaches the stack and how it is invoked.
type deployed struct {
	function fakelambda.Function
	queues   []poller.SQS
	broker   *feed
}

// feed is a mapping on a broker. It has one batch in the function at a time.
type feed struct {
	mapping poller.Mapping
	// These are how Lambda's API names the source.
	sourceARN      string
	topics, queues []string
	// run polls until ctx ends.
	run func(ctx context.Context, w wiring)
}

// wiring joins a poller to its function.
type wiring struct {
	invoke  func(ctx context.Context, payload []byte) ([]byte, error)
	onError func(error)
	power   *poller.Switch
}

// run opens the gateway and starts the pollers.
func (s *Stack) run(ctx context.Context, functions []deployed) error {
	emulator, err := s.builder.Build(ctx, fakelambda.EmulatorPackage)
	if err != nil {
		return err
	}
	var pollers []func(context.Context)
	for i, d := range functions {
		f := d.function
		f.Region, f.Endpoint, f.AccessKeyID = s.gateway.region, s.Endpoint(), fmt.Sprintf("SIDINGLOCAL%09d", i)
		size := spareEnvironments
		for _, q := range d.queues {
			size += q.Mapping.Concurrency()
		}
		if f.Name == s.gateway.publish {
			size += urlEnvironments
		}
		if d.broker != nil {
			size++
		}
		pool := fakelambda.NewPool(emulator, f, size, s.logs)
		s.onClose(pool.Close)
		s.gateway.pools[f.Name], s.gateway.callers[f.AccessKeyID] = pool, f.Name
		for _, q := range d.queues {
			q.Invoke, q.OnError = pool.Invoke, s.reporter(f.Name)
			q.Switch = s.gateway.addMapping(f.Name, feed{mapping: q.Mapping, sourceARN: q.QueueARN})
			pollers = append(pollers, q.Run)
		}
		if d.broker != nil {
			w := wiring{pool.Invoke, s.reporter(f.Name), s.gateway.addMapping(f.Name, *d.broker)}
			pollers = append(pollers, func(ctx context.Context) { d.broker.run(ctx, w) })
		}
	}
	s.gateway.serve()

	polling, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	for _, poll := range pollers {
		running.Go(func() { poll(polling) })
	}
	s.onClose(running.Wait)
	s.onClose(stop)
	return nil
}

// reporter shows the stack's own trouble. A function's is in its log.
func (s *Stack) reporter(function string) func(error) {
	return func(err error) {
		if _, own := errors.AsType[*fakelambda.FunctionError](err); !own {
			_, _ = fmt.Fprintf(s.progress, "%s: %v\n", function, err)
		}
	}
}
