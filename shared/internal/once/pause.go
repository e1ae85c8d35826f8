package once

import (
	"context"
	"errors"
	"time"

	"github.com/siding-dlq/siding/shared/internal/brake"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
)

const (
	// A step pauses after pauseAfter unknown outcomes with no success between them. A paused step claims no new keys.
	pauseAfter = 3
	// During a pause, one trial run is allowed after each wait. Each wait equals the time paused so far, within these limits.
	minWait, maxWait = 2 * time.Second, 2 * time.Minute
	// maxAge is how long a process caches the pause row. If a pause begins during that time, the process still runs messages,
	// which may become letters. After a failed read, the process keeps its cached row for maxAgeAfterError.
	maxAge, maxAgeAfterError = 100 * time.Millisecond, 5 * time.Second
	// Ledger calls for the row may take 1/timeShare of the time that a run has left.
	timeShare = 4
)

// errPaused is the error for a message that waits in a pause. It has a fixed Failure, so its cause stays the same even if the
// handler wraps it. The brake recognizes a pause by that cause.
var errPaused = &engine.OutcomeError{
	Outcome: letter.OutcomeUnavailable, Err: errors.New(brake.OncePaused),
	Failure: &letter.Failure{Error: brake.OncePaused, ErrorType: "paused", Cause: brake.OncePaused},
}

// pause is a process's cached copy of a step's pause row in the ledger. Each step has a separate row, so that one step's
// successes do not hide another step's failures. Each build has a separate row too, because a deploy may fix the problem.
type pause struct {
	// busy is a lock that can be waited for with a context.
	busy   chan struct{}
	ledger ledger.Ledger
	name   string
	now    func() time.Time

	row     ledger.OncePause
	staleAt time.Time
	// lastSuccess is the start of the process's latest successful run.
	lastSuccess time.Time
}

func (r Request) pause() *pause {
	p, found := r.Pauses.Load(r.Step)
	if !found {
		o := r.owner()
		p, _ = r.Pauses.LoadOrStore(r.Step, &pause{busy: make(chan struct{}, 1), ledger: r.Ledger, name: shortHash(o.Step + o.Site + o.Build), now: r.Now})
	}
	return p.(*pause)
}

// isOn reports whether the step is paused.
func (p *pause) isOn(ctx context.Context) (on bool) {
	p.update(ctx, true, func(row *ledger.OncePause) { on = row.Unknown >= pauseAfter })
	return on
}

// takeTry reports whether a run may go ahead, either as the pause's next trial run or because the pause is over.
func (p *pause) takeTry(ctx context.Context, token string) (taken bool) {
	saved := p.update(ctx, false, func(row *ledger.OncePause) {
		now, isOver := p.now().UTC(), row.Unknown < pauseAfter
		if taken = isOver || !now.Before(row.NextTry); taken && !isOver {
			row.Run, row.NextTry = token, now.Add(min(max(now.Sub(row.PausedAt), minWait), maxWait))
		}
	})
	return taken && saved
}

// note updates the pause row after a run. Runs are ordered by when they began, not by when they ended.
func (p *pause) note(ctx context.Context, run ledger.OnceRun) {
	p.update(ctx, run.State == ledger.OnceUnknown, func(row *ledger.OncePause) {
		switch now := p.now().UTC(); {
		case run.State == ledger.OnceDone:
			p.lastSuccess = retry.Later(p.lastSuccess, run.StartedAt)
			if row.Unknown > 0 && !run.StartedAt.Before(row.LastUnknown) {
				*row = ledger.OncePause{LastSuccess: run.StartedAt, Serial: row.Serial}
			}
		case run.State == ledger.OnceFree:
			if row.Run == run.Token { // the trial run made no letter, so the next trial need not wait
				row.NextTry = now
			}
		case row.Unknown < pauseAfter && !run.StartedAt.Before(retry.Later(row.LastSuccess, p.lastSuccess)):
			row.Run, row.LastUnknown = run.Token, retry.Later(row.LastUnknown, run.StartedAt)
			if row.Unknown++; row.Unknown == pauseAfter {
				row.PausedAt, row.NextTry = now, now.Add(minWait)
			}
		}
	})
}

// update applies change to the row, and saves the row if it changed. With mustBeRecent, a stale row is read again
// first. If another process wrote first, update starts over. It reports whether the ledger has the result.
func (p *pause) update(ctx context.Context, mustBeRecent bool, change func(*ledger.OncePause)) (saved bool) {
	select {
	case p.busy <- struct{}{}:
		defer func() { <-p.busy }()
	case <-ctx.Done():
		return false
	}
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/timeShare)
		defer cancel()
	}
	for range maxTries {
		if mustBeRecent {
			p.refresh(ctx)
		}
		before := p.row
		if change(&p.row); p.row == before {
			return true
		}
		p.row.Serial++
		if err := p.ledger.SaveOncePause(ctx, p.name, p.row, p.now()); !errors.Is(err, ledger.ErrConflict) {
			return err == nil
		}
		p.row, p.staleAt, mustBeRecent = before, time.Time{}, true
	}
	return false
}

func (p *pause) refresh(ctx context.Context) {
	if p.now().Before(p.staleAt) {
		return
	}
	if row, err := p.ledger.OncePause(ctx, p.name); err == nil {
		p.row, p.staleAt = row, p.now().Add(maxAge)
	} else {
		p.staleAt = p.now().Add(maxAgeAfterError)
	}
}
