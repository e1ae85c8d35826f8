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
	// maxBatchBytes keeps a batch small enough to send well within a lease.
	maxBatchBytes = 2 << 20
	// sendWithin is shorter than Lease to allow for clock skew between operators.
	sendWithin = Lease * 3 / 4
)

// outgoing is a letter being sent. It is loaded, claimed, sent, and then marked as
// sent in the ledger.
type outgoing struct {
	*job
	message message.Message
	record  ledger.ReplayRecord
	err     error
}

// send sends a batch, in which no two letters are from the same ordering group.
func (r *run) send(ctx context.Context, batch []*job) error {
	erased, err := r.skipErased(ctx, batch)
	if err != nil {
		return err
	}
	for _, jobs := range byConsumer(slices.DeleteFunc(slices.Clone(batch), func(j *job) bool { return erased[j] })) {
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
				// Ignore cancellation here, so that an interrupt leaves no letter claimed but unsent.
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

// stillOpen rereads the letters' ledger records and returns those that are still open.
// It postpones or skips those that another operator has acted on.
func (r *run) stillOpen(ctx context.Context, letters []*outgoing) (open []*outgoing, err error) {
	failures := map[string]ledger.Failure{}
	for _, o := range letters {
		failures[o.ID] = o.failure
	}
	records, err := r.ledgerOf(letters[0].Consumer).Records(ctx, failures)
	if err != nil {
		return nil, err
	}
	for _, o := range letters {
		o.record = records[o.ID]
		claim := o.record.Claim
		status, _ := o.record.StatusOf(o.failure, r.Clock.Now())
		outcome, ended := o.record.Outcome(claim.Replay)
		r.setLeased(o.job, status == ledger.StatusReplaying && !claim.Sent)
		switch {
		case o.leased:
			r.queue.postpone(o.job)
		case status == ledger.StatusReplaying, status == ledger.StatusSent, ended && claim.Replay > o.lastEnded:
			r.counts.Skipped++
			if ended {
				r.queue.end(o.job, r.count(o.job, outcome))
			} else {
				r.addPending(o.job, claim)
			}
		case status != ledger.StatusOpen:
			r.counts.Skipped++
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
		// The envelope has no expiry, because the letter's status depends on the replay's outcome.
		envelopes[i] = handoff.Envelope{Replay: o.record.Claim.Replay, Born: now, Message: o.message}
		if o.unknown {
			envelopes[i].UnknownAt = o.failure.RanAt
		}
	}
	errs := slices.Repeat([]error{errors.New("its lease ran out first")}, len(claimed))
	until := now.Add(consumer.Retention).UTC()
	var sendErr error
	switch {
	case now.Sub(began) >= sendWithin:
	case consumer.Adopted != nil:
		errs, sendErr = r.sendAdopted(leased, consumer, claimed, now)
		until = ledger.NoOutcome
	default:
		errs = consumer.Sender.SendEnvelopes(leased, envelopes, now)
	}
	for i, o := range claimed {
		if mayHaveArrived(errs[i]) {
			// Keep the lease, so that the letter has time to be handled before another run can take it.
			o.claim, o.own, o.unconfirmed, r.pending = o.record.Claim, true, true, append(r.pending, o.job)
			r.counts.Unconfirmed++
			sendErr = cmp.Or(sendErr, fmt.Errorf("letter %s may have been sent, but SQS did not confirm it: %w", o.ID, errs[i]))
			continue
		}
		if errs[i] != nil {
			o.record.Claim.Until = began // end the lease, which reopens the letter
			sendErr = cmp.Or(sendErr, fmt.Errorf("send letter %s: %w", o.ID, errs[i]))
			continue
		}
		o.record.Claim.Sent, o.record.Claim.Until, o.own = true, until, true
		if r.counts.Sent++; consumer.Adopted != nil {
			r.counts.NotBack++
		}
		r.addPending(o.job, o.record.Claim)
	}

	confirming, cancel := context.WithTimeout(ctx, Lease)
	defer cancel()
	saveErr := r.save(confirming, claimed)
	// Count the letters that may run twice. If the ledger does not record a letter as sent, the letter reopens when its
	// lease ends, even though it may be in the queue.
	doubtful := r.Resends.take()
	for _, o := range claimed {
		if o.unconfirmed || (o.record.Claim.Sent && o.err != nil && !errors.Is(o.err, ledger.ErrConflict)) {
			doubtful++
		}
	}
	r.counts.MayRunTwice += min(doubtful, len(claimed))
	return cmp.Or(sendErr, claimErr, saveErr)
}

// claim takes a lease on each letter. It returns the letters that it leased and that are still in the archive.
func (r *run) claim(ctx context.Context, letters []*outgoing, now time.Time) (claimed []*outgoing, err error) {
	if consumer := letters[0].Consumer; !slices.Contains(r.fenced, consumer) {
		if err := r.ledgerOf(consumer).FenceUnsharded(ctx); err != nil {
			return nil, err
		}
		r.fenced = append(r.fenced, consumer)
	}
	for _, o := range letters {
		claim := ledger.Claim{Replay: o.record.LastReplay(o.failure) + 1, Run: r.id, Until: now.Add(Lease).UTC()}
		if r.Exclusive {
			claim.Until = now.Add(time.Nanosecond).UTC() // a zero-length lease would mean that nothing was sent
		}
		if o.message.ID != o.ID {
			claim.Copy = o.message.ID
		}
		o.record = o.record.With(ledger.Action{Kind: ledger.ActionReplay, By: r.By, At: now.UTC(), Note: r.Note, Replay: claim.Replay, Copy: claim.Copy})
		o.record.Claim = claim
	}
	err = r.save(ctx, letters)
	for _, o := range letters {
		if o.err == nil {
			claimed = append(claimed, o)
		} else {
			r.queue.postpone(o.job)
		}
	}
	claimed, checkErr := r.dropErased(ctx, claimed, now)
	return claimed, cmp.Or(err, checkErr)
}

// save writes each letter's record and returns the first error that is not a conflict.
func (r *run) save(ctx context.Context, letters []*outgoing) error {
	if len(letters) == 0 {
		return nil
	}
	ids := make([]string, len(letters))
	for i, o := range letters {
		ids[i] = o.ID
	}
	logged, _ := r.ledgerOf(letters[0].Consumer).LogChanges(ctx, ids...) // if this fails, each SaveRecord logs its own change
	var writes errgroup.Group
	writes.SetLimit(ParallelWrites)
	for _, o := range letters {
		writes.Go(func() error {
			if o.err = logged.SaveRecord(ctx, o.ID, &o.record); errors.Is(o.err, ledger.ErrConflict) {
				return nil
			}
			return o.err
		})
	}
	return writes.Wait()
}

func (r *run) addPending(j *job, claim ledger.Claim) {
	j.claim, r.pending, r.lastActivity = claim, append(r.pending, j), r.Clock.Now()
	r.queue.sent(j)
}
