package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/pprof"
	"time"

	"github.com/siding-dlq/siding/shared/internal/retry"
)

// runner runs handlers on a separate goroutine, so that its caller survives one
// that panics and can abandon one that hangs. The goroutine is reused, because
// growing a new stack for each run costs a tenth of a healthy message. The zero
// value is ready.
type runner struct {
	// alone is set if nothing else runs in the worker meanwhile.
	alone bool
	jobs  chan job
	// results has room for a job's result and for the empty one that its limit sends.
	results chan retry.Result
	limit   *time.Timer
}

// job is one run of the handler, on the delivery with the given index. A batch handler's is that of its first.
type job struct {
	ctx     context.Context
	handler Handler
	call    Call
	// batch is set in place of call for a batch handler.
	batch *batchJob
	index int
}

// run returns a job's result, or false if it has not returned within the limit.
func (r *runner) run(j job, limit time.Duration) (retry.Result, bool) {
	if r.jobs == nil {
		jobs, results := make(chan job, 1), make(chan retry.Result, 2)
		r.jobs, r.results, r.limit = jobs, results, time.AfterFunc(limit, func() { results <- retry.Result{} })
		go func() {
			for j := range jobs {
				j.run(results)
			}
		}()
	} else {
		r.limit.Reset(limit)
	}
	r.jobs <- j
	result := <-r.results
	if !r.limit.Stop() {
		r.close() // the second result must not reach the next job
	}
	return result, result.Outcome != ""
}

// close lets the goroutine end. A later run starts a new one.
func (r *runner) close() {
	if r.jobs != nil {
		close(r.jobs)
	}
	r.jobs = nil
}

// run calls all of the user's code, including the error's methods, so that none
// of it can panic or hang in the engine.
func (j job) run(results chan<- retry.Result) {
	var result retry.Result
	defer func() {
		if value := recover(); value != nil {
			result = panicked(fmt.Sprint("panic: ", value), fmt.Sprintf("%T", value))
		} else if result.Outcome == "" {
			result = panicked("the handler called runtime.Goexit", "goexit")
		}
		results <- result
	}()
	pprof.SetGoroutineLabels(labelOf(j.index))
	if j.batch != nil {
		result = j.batch.run(j.ctx)
		return
	}
	err := j.handler(j.ctx, j.call)
	result = resultOf(err, err != nil && errors.Is(j.ctx.Err(), context.DeadlineExceeded))
}
