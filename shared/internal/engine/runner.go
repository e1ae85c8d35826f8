package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/pprof"
	"time"

	"github.com/siding-dlq/siding/shared/internal/retry"
)

// runner runs handlers on a separate goroutine, so that its caller survives one that panics and can
// abandon one that hangs. The goroutine is reused, because growing a new stack for each run would add a
// tenth to a healthy message's CPU time. The zero value is ready.
type runner struct {
	// alone is set if nothing else runs in the worker at the same time.
	alone bool
	// job is shared with the goroutine, because it is too large to send by value. The goroutine owns it from receiving on the
	// start channel until sending on the ended channel.
	job   *job
	start chan struct{}
	// ended receives true when the job returns, and false when the time limit passes. It has room for both.
	ended chan bool
	limit *time.Timer
}

// job is one run of the handler, on the delivery with the given index. For a batch handler, the index is
// the first delivery's.
type job struct {
	ctx     context.Context
	handler Handler
	call    Call
	// batch is set in place of call for a batch handler.
	batch  *batchJob
	index  int
	result retry.Result
}

// next returns the job to fill in for the next run.
func (r *runner) next() *job {
	if r.job == nil {
		r.job = new(job)
	}
	return r.job
}

// run runs the job that next returned, and reports whether the handler returned within the limit. If not, the handler may still
// be using the job.
func (r *runner) run(limit time.Duration) bool {
	if r.start == nil {
		j, start, ended := r.job, make(chan struct{}, 1), make(chan bool, 2)
		r.start, r.ended, r.limit = start, ended, time.AfterFunc(limit, func() { ended <- false })
		go func() {
			for range start {
				j.run(ended)
			}
		}()
	} else {
		r.limit.Reset(limit)
	}
	r.start <- struct{}{}
	hasReturned := <-r.ended
	if !r.limit.Stop() {
		r.close() // both values are sent on the ended channel, and the next run must not get the second
	}
	return hasReturned
}

// close lets the goroutine end. A later run starts a new one.
func (r *runner) close() {
	if r.start != nil {
		close(r.start)
	}
	r.start, r.job = nil, nil
}

// run calls all of the user's code, including the error's methods, so that none
// of it can panic or hang in the engine.
func (j *job) run(ended chan<- bool) {
	j.result.Outcome = ""
	defer func() {
		if value := recover(); value != nil {
			j.result = panicked(fmt.Sprint("panic: ", value), fmt.Sprintf("%T", value))
		} else if j.result.Outcome == "" {
			j.result = panicked("the handler called runtime.Goexit", "goexit")
		}
		ended <- true
	}()
	pprof.SetGoroutineLabels(labelOf(j.index))
	if j.batch != nil {
		j.result = j.batch.run(j.ctx)
		return
	}
	err := j.handler(j.ctx, j.call)
	j.result = resultOf(err, err != nil && errors.Is(j.ctx.Err(), context.DeadlineExceeded))
}
