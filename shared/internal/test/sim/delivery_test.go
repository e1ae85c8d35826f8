package sim

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
)

// function is a Lambda function: it gives each invocation an idle sandbox, or a new one.
type function struct {
	create     func() *memstack.Sandbox
	isConsumer bool
	mu         sync.Mutex
	idle       []*memstack.Sandbox
}

func (f *function) invoke(ctx context.Context, payload []byte, recycle bool) ([]byte, error) {
	f.mu.Lock()
	if len(f.idle) == 0 {
		f.idle = append(f.idle, f.create())
	}
	sandbox := f.idle[0]
	f.idle = f.idle[1:]
	f.mu.Unlock()
	if recycle {
		sandbox.Recycle()
	}
	response, err := sandbox.Invoke(ctx, payload)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.idle = append(f.idle, sandbox)
	return response, err
}

// deliverTo wraps f with the faults that can occur between a mapping and its function. Unordered is
// set for a standard queue, which may reorder and repeat.
func (w *simulation) deliverTo(f *function, mapping string, unordered bool) memstack.Function {
	invoke := wrapped(w.breakage.Function, func(ctx context.Context, payload []byte) ([]byte, error) {
		d := w.diceFor(mapping, "recycle")
		response, err := f.invoke(ctx, payload, w.occurs(badDeliveries, d))
		w.history.endDelivery(ctx, err == nil, f.isConsumer)
		return response, err
	})
	return func(ctx context.Context, payload []byte) ([]byte, error) {
		ctx = w.history.deliver(ctx, mapping, payload)
		d := w.diceFor(mapping, strings.Join(deliveryOf(ctx).subjects, " "))
		time.Sleep(time.Millisecond + d.upTo(50*time.Millisecond))
		broken := w.Faults.BrokenDeploy.now() && f.isConsumer
		if broken {
			w.history.saw(brokenDeploy)
		}
		if broken || (d.oneIn(2) && w.occurs(badDeliveries, d)) {
			w.history.fault(ctx, "the function did not run", false)
			return nil, errors.New("throttled, or unable to start")
		}
		if unordered {
			payload = shuffled(d, payload)
		}
		if unordered && w.occurs(badDeliveries, d) {
			w.history.fault(ctx, "to be delivered twice", false)
			w.after(d.upTo(pick(d, time.Second, time.Minute)), func() {
				again := w.history.deliver(ctx, mapping, payload)
				_, _ = invoke(again, payload)
			})
		}
		response, err := invoke(ctx, payload)
		if err == nil && w.occurs(badDeliveries, d) {
			w.history.fault(ctx, "acknowledgement lost", false)
			return nil, errors.New("the response was lost")
		}
		return response, err
	}
}

// shuffled reorders an SQS event's records. Inside a record, these quotes would be escaped.
func shuffled(d dice, payload []byte) []byte {
	start, between, end := []byte(`{"Records":[{"messageId":`), []byte(`,{"messageId":`), []byte(`]}`)
	records := bytes.Split(payload[len(start):len(payload)-len(end)], between)
	d.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
	return slices.Concat(start, bytes.Join(records, between), end)
}

// must panics on an error that only a bug in the simulation could cause.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
