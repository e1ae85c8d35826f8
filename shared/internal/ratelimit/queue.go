package ratelimit

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
)

// gathering is how long a lease waits for more runs to join it.
const gathering = time.Millisecond

// Queue holds one invocation's runs while they wait for a turn. It leases only as many turns as it has waiting runs, so an idle
// process holds no turns.
type Queue struct {
	limiter *Limiter
	ctx     context.Context
	// Close ends all waiting.
	Close context.CancelFunc

	mu sync.Mutex
	// waiting is sorted by rank. The promised field counts the waiters for which turns have already been requested.
	waiting  []waiter
	promised int
	// servers counts the goroutines in serve. There is at most one for each row.
	servers int
}

type waiter struct {
	rank int
	turn chan struct{}
}

// NewQueue returns a queue that closes at the deadline. A zero deadline means none. The caller must also call Close.
func (l *Limiter) NewQueue(ctx context.Context, deadline time.Time) *Queue {
	q := &Queue{limiter: l}
	if deadline.IsZero() {
		q.ctx, q.Close = context.WithCancel(ctx)
	} else {
		q.ctx, q.Close = context.WithDeadline(ctx, deadline)
	}
	return q
}

// IsClosed reports whether the queue gives no more turns.
func (q *Queue) IsClosed() bool { return q.ctx.Err() != nil }

// Wait returns when one run may start, or when the queue is closed. The lowest rank goes first.
func (q *Queue) Wait(rank int) {
	w := waiter{rank, make(chan struct{})}
	q.mu.Lock()
	at, _ := slices.BinarySearchFunc(q.waiting, rank, func(other waiter, rank int) int { return other.rank - rank })
	if q.waiting = slices.Insert(q.waiting, at, w); q.servers < len(q.limiter.ends) {
		q.servers++
		go q.serve()
	}
	q.mu.Unlock()
	select {
	case <-w.turn:
	case <-q.ctx.Done():
	}
}

// serve leases turns and gives them out, until every run has a turn. If no turn is free before the deadline, it sleeps until
// the deadline. Ending the invocation early would not help, because Lambda would just deliver the same messages again.
func (q *Queue) serve() {
	l := q.limiter
	for n := q.promise(); n > 0; n = q.promise() {
		turn, spacing := l.lease(q.ctx, n)
		for ; n > 0; n, turn = n-1, turn.Add(spacing) {
			if l.deps.SleepUntil(q.ctx, turn) != nil {
				q.Close()
				return
			}
			q.give(l.deps.Now().Sub(turn) <= max(maxLate, l.rate.TimeFor(1)/4))
		}
	}
}

// promise returns how many turns to lease next. A result of 0 removes the caller from q.servers, so the caller must return.
func (q *Queue) promise() int {
	if q.limiter.perLease > 1 {
		_ = awsdeps.Sleep(q.ctx, gathering) // if the queue has closed, serve finds that at the next turn
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	n := min(len(q.waiting)-q.promised, q.limiter.perLease)
	if q.promised += n; n == 0 {
		q.servers--
	}
	return n
}

// give gives a promised turn to the first waiting run. If the turn is late, it drops the turn instead.
func (q *Queue) give(inTime bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.promised--; inTime {
		close(q.waiting[0].turn)
		q.waiting = q.waiting[1:]
	}
}
