package replay

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/ledger"
)

const (
	// afterFailure is how long a failed run waits for its remaining outcomes.
	afterFailure = 30 * time.Second
	// lastPollWithin limits the poll that brings an interrupted run's counts up to date.
	lastPollWithin = 3 * time.Second
)

type run struct {
	Deps
	Options
	id    string
	began time.Time
	queue *queue
	pace

	// pending letters were sent, by this run or a concurrent one, and have no outcome yet.
	pending []*job
	// underway letters were sent before this run began. They do not block other letters.
	underway []*job
	// answered and failed include letters that other runs sent.
	answered, failed int
	// leased counts the letters last seen under another run's lease.
	leased int
	// lastActivity is when a letter was last sent or answered. polled and archiveChecked
	// are when the ledger and the archive were last read.
	lastActivity, polled, archiveChecked time.Time
	// unanswered counts the letters that the last poll left pending.
	unanswered int
	// watching is true if an adopted DLQ's letter was still being watched at the last poll.
	watching bool

	counts, reported Progress
	// fenced lists the consumers whose fence row this run has written.
	fenced []string
}

// Run replays items and returns the final counts. It also returns an error if it stopped early or any letter failed
// again. Cancelling ctx stops it cleanly.
func Run(ctx context.Context, deps Deps, items []Item, o Options) (Progress, error) {
	o.Rate, o.Timeout = cmp.Or(o.Rate, DefaultRate), cmp.Or(o.Timeout, DefaultTimeout)
	now := deps.Clock.Now()
	r := &run{Deps: deps, Options: o, id: rand.Text(), began: now, pace: paceOf(o.Rate), lastActivity: now, polled: now}
	causes := map[[2]string]*causeState{}
	var jobs []*job
	for _, item := range items {
		name := [2]string{item.Consumer, item.cause}
		if causes[name] == nil {
			causes[name] = &causeState{}
		}
		if j := (&job{Item: item, fix: causes[name]}); item.Underway {
			r.underway = append(r.underway, j)
		} else {
			jobs = append(jobs, j)
		}
	}
	r.queue, r.counts.Selected = newQueue(jobs, deps.Consumers), len(jobs)

	err := r.loop(ctx)
	if err != nil {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastPollWithin)
		defer cancel()
		_ = r.readOutcomes(last, false) // if this fails too, the letters are still counted as pending
	}
	if errors.Is(err, context.Canceled) {
		err = ErrStopped
	}
	err = errors.Join(r.failures(), err)
	final := r.progress()
	if final.Phase = Done; err != nil {
		final.Phase = Stopped
	}
	final.rest = r.remainder(final)
	return final, err
}

// failures returns ErrFailedAgain if any letter failed again. The error says whether this run or another sent the
// letters.
func (r *run) failures() error {
	own := r.counts.FailedAgain
	var parts []string
	if own > 0 {
		parts = append(parts, fmt.Sprintf("%d of the %d that were answered", own, own+r.counts.Succeeded))
	}
	if r.failed > own {
		parts = append(parts, fmt.Sprintf("%d that another run sent", r.failed-own))
	}
	if parts == nil {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrFailedAgain, strings.Join(parts, ", and "))
}

func (r *run) loop(ctx context.Context) error {
	for !r.finished() {
		if err := ctx.Err(); err != nil {
			return err
		}
		batch := r.nextBatch()
		if err := r.send(ctx, batch); err != nil {
			return err
		}
		r.report()
		if len(batch) == 0 {
			if err := r.idle(ctx); err != nil {
				return err
			}
		}
		if r.pollDue() {
			if err := r.poll(ctx); err != nil {
				return err
			}
			r.queue.release()
		}
		if r.stopping() && r.idleTime() >= min(afterFailure, r.Timeout) {
			return nil
		}
	}
	return nil
}

func (r *run) stopping() bool { return r.failed > r.Tolerate }

func (r *run) unsent() int {
	return r.counts.Selected - r.counts.Sent - r.counts.Unconfirmed - r.counts.Skipped
}

func (r *run) idleTime() time.Duration { return r.Clock.Now().Sub(r.lastActivity) }

func (r *run) finished() bool {
	switch waits := r.Wait || r.queue.trial > 0; {
	case r.stopping():
		return !waits || len(r.pending) == 0
	case r.unsent() > 0:
		return false
	default:
		return !waits || len(r.pending)+len(r.watched()) == 0
	}
}

// watched returns the letters that earlier runs sent and that this run must wait for. It returns none until this run has
// sent all its letters.
func (r *run) watched() []*job {
	if r.Wait && r.unsent() == 0 {
		return r.underway
	}
	return nil
}

// nextBatch takes as many letters as the rate limit and the window allow. The window limits pending
// letters. It grows by one with each success, so it doubles with each round trip.
func (r *run) nextBatch() (batch []*job) {
	now := r.Clock.Now()
	window := min(max(MaxTrial, r.answered-r.failed), r.window)
	room := min(r.batch, window-r.awaited())
	for !r.stopping() && len(batch) < room && r.limiter.TokensAt(now) >= 1 {
		j := r.queue.take()
		if j == nil {
			break
		}
		r.limiter.AllowN(now, 1)
		batch = append(batch, j)
	}
	return batch
}

func (r *run) idle(ctx context.Context) error {
	waitingFor := len(r.pending) + len(r.watched())
	if waitingFor == 0 {
		// The run is waiting only for the rate limit or a lease. Both end by themselves, so
		// this wait does not count towards the timeout.
		r.lastActivity = r.Clock.Now()
	}
	if r.watching && !r.stopping() {
		// A watch also ends by itself, and has nothing to gain from frequent polls.
		r.lastActivity = r.Clock.Now()
		return r.Clock.Sleep(ctx, watchPoll)
	}
	if r.idleTime() >= r.Timeout {
		if watch := r.describeWatch(); watch != "" {
			return fmt.Errorf("%w for %s, while waiting for %s", ErrNoAnswer, r.Timeout, watch)
		}
		return fmt.Errorf("%w for %s, with %d still in the retry queue: they may yet run", ErrNoAnswer, r.Timeout, waitingFor)
	}
	return r.Clock.Sleep(ctx, min(max(quickPoll, r.idleTime()/4), slowPoll))
}

// tally returns a copy of the counts, with Unsent and Pending computed from the others.
func (r *run) tally() Progress {
	p := r.counts.clone()
	p.Unsent, p.Pending = r.unsent(), p.Sent-p.Succeeded-p.FailedAgain-p.NotBack-p.ErasedAfterSend
	return p
}

func (r *run) progress() Progress {
	p := r.tally()
	switch {
	case r.queue.trial > 0:
		p.Phase = Trial
	case p.Unsent > 0 && !r.stopping():
		p.Phase = Sending
	default:
		p.Phase = Waiting
	}
	if others := len(r.pending) + len(r.watched()) - p.Pending - p.Unconfirmed; r.leased > 0 {
		p.WaitingFor = fmt.Sprintf("letters that another run has claimed: if that was killed, they are free within %s", Lease)
	} else if watch := r.describeWatch(); watch != "" {
		p.WaitingFor = watch
	} else if others > 0 && p.NotBack == 0 {
		p.WaitingFor = fmt.Sprintf("the outcomes of %d that another run sent", others)
	}
	return p
}

func (r *run) report() {
	if p := r.progress(); r.Progress != nil && !reflect.DeepEqual(p, r.reported) {
		r.reported = p
		r.Progress(p)
	}
}

func (r *run) ledgerOf(consumer string) ledger.Ledger {
	return ledger.Ledger{Table: r.Table, Consumer: consumer}
}

// byConsumer groups jobs by consumer, in a deterministic order.
func byConsumer(jobs []*job) (groups [][]*job) {
	index := map[string]int{}
	for _, j := range jobs {
		if _, ok := index[j.Consumer]; !ok {
			index[j.Consumer], groups = len(groups), append(groups, nil)
		}
		groups[index[j.Consumer]] = append(groups[index[j.Consumer]], j)
	}
	return groups
}
