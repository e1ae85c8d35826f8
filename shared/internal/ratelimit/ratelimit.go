// Package ratelimit spaces the runs of a consumer's handler evenly, across all its processes.
// docs/guides/rate.md has the rule.
//
// A turn is a moment at which one run may start. A ledger row holds the time up to which turns have
// been given out. A process leases the next stretch of that time, and sleeps until each turn in it.
// A high rate is divided among several rows, because DynamoDB limits the writes to each.
package ratelimit

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	// turnsPerRow is the most turns that a row gives out in a second. A lease takes up to two writes, and DynamoDB allows 1,000
	// writes a second to one row.
	turnsPerRow = 400
	// leaseLength is the longest lease, unless a single turn is longer. Short leases give each process an equal share.
	leaseLength = 50 * time.Millisecond
	// A turn is dropped if it is more than maxLate late, or more than a quarter of the time between turns if
	// that is longer. This limits how far runs can bunch up.
	maxLate = 150 * time.Millisecond
	// If the process's last lease ended no more than catchUp ago, its next lease may start from that end. This makes up for the
	// time that the ledger call takes.
	catchUp = 50 * time.Millisecond
	// If the ledger fails, or does not answer within ledgerTimeout, the process stops calling it for ledgerRest.
	ledgerTimeout, ledgerRest = time.Second, 2 * time.Second
	// longestWait applies to a context with no deadline. It is Lambda's longest timeout.
	longestWait = 15 * time.Minute
)

// Limiter leases the turns of one process.
type Limiter struct {
	rate   settings.Rate
	ledger ledger.Ledger
	deps   awsdeps.Deps
	log    *slog.Logger
	// spacing is the time between one row's turns, and perLease is the most turns in a lease.
	spacing  time.Duration
	perLease int

	mu sync.Mutex
	// ends has, for each row, the time when this process's last lease ends. The process uses the rows in rotation.
	ends    []time.Time
	lastRow int
	// delay is how long the last call for a lease took. It is zero unless the call was slow enough to make turns late.
	delay time.Duration
	// The process does not call the ledger until restUntil. Meanwhile, ownTurn is its next turn.
	restUntil, ownTurn time.Time
}

// New returns a limiter. The rate must not be zero.
func New(rate settings.Rate, l ledger.Ledger, deps awsdeps.Deps, log *slog.Logger) *Limiter {
	rows := rowsOf(rate)
	spacing := (rate.TimeFor(rows) + time.Microsecond - 1).Truncate(time.Microsecond)
	return &Limiter{
		rate: rate, ledger: l, deps: deps, log: log, spacing: spacing, perLease: max(int(leaseLength/spacing), 1),
		ends: make([]time.Time, rows), lastRow: int(deps.Rand() * float64(rows)),
	}
}

func rowsOf(rate settings.Rate) int {
	return (rate.RunsIn(time.Second) + turnsPerRow - 1) / turnsPerRow
}

// lease leases n turns, and returns the time of the first turn and the time between turns. If no turn is free before ctx's
// deadline, it leases nothing and returns a time after the deadline.
func (l *Limiter) lease(ctx context.Context, n int) (first time.Time, spacing time.Duration) {
	now := l.deps.Now()
	latest := now.Add(longestWait)
	if deadline, ok := ctx.Deadline(); ok {
		latest = now.Add(time.Until(deadline))
	}
	row, earliest, isResting := l.nextRow(now)
	if isResting {
		return l.leaseAlone(n)
	}
	call, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	length := time.Duration(n) * l.spacing
	first, err := l.ledger.LeaseTime(call, row, length, earliest, latest)
	switch {
	case errors.Is(err, ledger.ErrConflict) || ctx.Err() != nil:
		return latest.Add(time.Second), l.spacing
	case err != nil:
		l.log.Warn("no turn could be leased, so this process keeps to its share of the rate", "request_id", awsdeps.RequestID(ctx), "error", err)
		l.mu.Lock()
		l.restUntil = l.deps.Now().Add(ledgerRest)
		l.mu.Unlock()
		return l.leaseAlone(n)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ends[row], l.delay = first.Add(length), l.deps.Now().Sub(now); l.delay < maxLate-catchUp {
		l.delay = 0
	}
	return first, l.spacing
}

// nextRow returns the row for the next lease, and the earliest time at which that lease should start.
func (l *Limiter) nextRow(now time.Time) (row int, earliest time.Time, isResting bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastRow = (l.lastRow + 1) % len(l.ends)
	earliest = now.Add(l.delay)
	if end := l.ends[l.lastRow]; end.Before(earliest) && earliest.Sub(end) <= catchUp {
		earliest = end
	}
	return l.lastRow, earliest, now.Before(l.restUntil)
}

// leaseAlone replaces lease while the ledger is unavailable. The process limits itself to an equal share of the rate. The first
// turn is at a random moment. Otherwise all processes would take their first turns together.
func (l *Limiter) leaseAlone(n int) (first time.Time, spacing time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	spacing = l.rate.TimeFor(l.rate.Invocations)
	first = retry.Later(l.ownTurn, l.deps.Now().Add(time.Duration(l.deps.Rand()*float64(spacing))))
	l.ownTurn = first.Add(time.Duration(n) * spacing)
	return first, spacing
}

// A consumer is at its limit if a row has recently given out an unbroken series of turns. The series must last for busyFor and
// have at least busyTurns turns. The constant named recently is the longest time since the series ended. It allows for the
// pause between batches and for skew in an operator's clock.
const busyFor, busyTurns, recently = 2 * time.Second, 3, 5 * time.Second

// IsReached reports whether a consumer is at its limit.
func IsReached(ctx context.Context, l ledger.Ledger, rate settings.Rate, now time.Time) (bool, error) {
	rows, err := l.RateRows(ctx, rowsOf(rate))
	for _, row := range rows {
		if row.Until.Sub(row.Since) >= max(busyFor, rate.TimeFor(busyTurns)) && now.Sub(row.Until) < recently {
			return true, nil
		}
	}
	return false, err
}
