package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/message"
)

const (
	// A batch is small enough to claim and send well within a lease.
	maxBatch      = 25
	maxBatchBytes = 2 << 20
	// sendWithin leaves the end of a lease for the difference between two clocks.
	sendWithin     = Lease * 3 / 4
	parallelWrites = 10
)

// outgoing is a letter on its way: loaded, claimed, sent, and then confirmed.
type outgoing struct {
	*job
	message message.Message
	story   ledger.ReplayRecord
	err     error
}

// send sends letters of different lanes.
func (r *run) send(ctx context.Context, batch []*job) error {
	for _, jobs := range byConsumer(batch) {
		var loaded []*outgoing
		size := 0
		for i, j := range jobs {
			m, err := r.Load(ctx, j.Item)
			if err != nil {
				return fmt.Errorf("load letter %s: %w", j.ID, err)
			}
			loaded, size = append(loaded, &outgoing{job: j, message: m}), size+len(m.Body)
			if size < maxBatchBytes && i < len(jobs)-1 {
				continue
			}
			if loaded, err = r.stillOpen(ctx, loaded); err == nil {
				// An interrupt waits for this, so that it leaves no letter half sent.
				err = r.deliver(context.WithoutCancel(ctx), loaded)
			}
			if err != nil {
				return err
			}
			loaded, size = nil, 0
		}
	}
	return nil
}

// stillOpen reads the letters' stories afresh, deals with those that someone
// else has got to, and returns the rest.
func (r *run) stillOpen(ctx context.Context, letters []*outgoing) (open []*outgoing, err error) {
	failures := map[string]ledger.Failure{}
	for _, o := range letters {
		failures[o.ID] = o.failure
	}
	stories, err := r.ledgerOf(letters[0].Consumer).Stories(ctx, failures)
	if err != nil {
		return nil, err
	}
	for _, o := range letters {
		o.story = stories[o.ID]
		claim := o.story.Claim
		status, _ := o.story.StatusOf(o.failure, r.Clock.Now())
		outcome, ended := o.story.Outcome(claim.Replay)
		r.setLeased(o.job, status == ledger.StatusReplaying && !claim.Sent)
		switch {
		case o.leased:
			r.queue.hold(o.job)
		case status == ledger.StatusReplaying, ended && claim.Replay > o.over:
			r.tally.Skipped++
			if ended {
				r.queue.end(o.job, r.count(o.job, outcome))
			} else {
				r.fly(o.job, claim)
			}
		case status != ledger.StatusOpen:
			r.tally.Skipped++
			r.queue.end(o.job, false)
		default:
			open = append(open, o)
		}
	}
	return open, nil
}

func (r *run) setLeased(j *job, leased bool) {
	if j.leased {
		r.leased--
	}
	if j.leased = leased; leased {
		r.leased++
	}
}

func (r *run) deliver(ctx context.Context, letters []*outgoing) error {
	if len(letters) == 0 {
		return nil
	}
	leased, cancel := context.WithTimeout(ctx, sendWithin)
	defer cancel()
	began := r.Clock.Now()
	claimed, claimErr := r.claim(leased, letters, began)
	if len(claimed) == 0 {
		return claimErr
	}

	consumer := r.Consumers[claimed[0].Consumer]
	now := r.Clock.Now()
	envelopes := make([]handoff.Envelope, len(claimed))
	for i, o := range claimed {
		// The outcome never expires, as the letter's status rests on it.
		envelopes[i] = handoff.Envelope{Replay: o.story.Claim.Replay, Born: now, Message: o.message}
	}
	errs := slices.Repeat([]error{errors.New("its lease ran out first")}, len(claimed))
	if now.Sub(began) < sendWithin {
		errs = consumer.Sender.SendEnvelopes(leased, envelopes, now)
	}
	var sendErr error
	for i, o := range claimed {
		if errs[i] != nil {
			o.story.Claim.Until = began // open again at once
			sendErr = cmp.Or(sendErr, fmt.Errorf("send letter %s: %w", o.ID, errs[i]))
			continue
		}
		o.story.Claim.Sent, o.story.Claim.Until, o.own = true, now.Add(consumer.Retention).UTC(), true
		r.tally.Sent++
		r.fly(o.job, o.story.Claim)
	}

	confirming, cancel := context.WithTimeout(ctx, Lease)
	defer cancel()
	return cmp.Or(sendErr, claimErr, r.save(confirming, claimed))
}

// claim returns the letters that it got a lease on.
func (r *run) claim(ctx context.Context, letters []*outgoing, now time.Time) (claimed []*outgoing, err error) {
	for _, o := range letters {
		claim := ledger.Claim{Replay: o.story.LastReplay(o.failure) + 1, Run: r.id, Until: now.Add(Lease).UTC()}
		if o.message.ID != o.ID {
			claim.Copy = o.message.ID
		}
		o.story = o.story.With(ledger.Action{Kind: ledger.ActionReplay, By: r.By, At: now.UTC(), Note: r.Note, Replay: claim.Replay, Copy: claim.Copy})
		o.story.Claim = claim
	}
	err = r.save(ctx, letters)
	for _, o := range letters {
		if o.err == nil {
			claimed = append(claimed, o)
		} else {
			r.queue.hold(o.job)
		}
	}
	return claimed, err
}

// save writes each story and returns the first error that is not a conflict.
func (r *run) save(ctx context.Context, letters []*outgoing) error {
	var writes errgroup.Group
	writes.SetLimit(parallelWrites)
	for _, o := range letters {
		writes.Go(func() error {
			if o.err = r.ledgerOf(o.Consumer).SaveStory(ctx, o.ID, &o.story); errors.Is(o.err, ledger.ErrConflict) {
				return nil
			}
			return o.err
		})
	}
	return writes.Wait()
}

func (r *run) fly(j *job, claim ledger.Claim) {
	j.claim, r.flying, r.moved = claim, append(r.flying, j), r.Clock.Now()
	r.queue.sent(j)
}
