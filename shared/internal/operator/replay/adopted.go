package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/internal/foreign"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
)

// The consumer behind an adopted DLQ reports no outcomes. A run learns only of failures, which the archiver records when
// a message comes back to the DLQ. The run therefore watches each letter for as long as a failure would take. If the
// letter does not come back, the run goes on, but does not report the letter as a success.

const (
	// countsSettleIn is how long SQS's counts may lag behind a queue.
	countsSettleIn = time.Minute
	watchPoll      = 250 * time.Millisecond
)

// Adopted is the queue that an adopted DLQ's letters are replayed to.
type Adopted struct {
	// Name is the queue's name.
	Name string
	// Send sends messages to the queue.
	Send func(ctx context.Context, messages []sqsio.Outgoing) []sqsio.Sent
	// Sent is optional. It is called with the IDs of the letters that the queue has accepted.
	Sent func(ctx context.Context, ids []string) error
	// Depth counts the messages in the queue.
	Depth func(ctx context.Context) (sqsio.Depth, error)
	// Unrecorded counts the DLQ's messages that may be failed replays that the ledger has not recorded yet.
	Unrecorded func(ctx context.Context) (int, error)
	// Watch is how long a message can take to fail and be archived, once the consumer starts to receive it.
	Watch time.Duration

	// emptySince is when a poll first found both the queue and the DLQ empty. It is zero while either has messages.
	emptySince time.Time
}

// unheard stands in for the outcome of a letter that was watched and did not come back. It is never stored.
const unheard ledger.Ending = "unheard"

func (r *run) adopted(j *job) *Adopted { return r.Consumers[j.Consumer].Adopted }

// sendAdopted sends the letters' original messages. It then records their new IDs, so that the archiver can recognize a
// message that comes back. It returns an error for each send, and any error from the recording.
func (r *run) sendAdopted(ctx context.Context, to Consumer, letters []*outgoing, now time.Time) ([]error, error) {
	messages := make([]sqsio.Outgoing, len(letters))
	for i, o := range letters {
		messages[i] = sqsio.OutgoingOf(o.message, to.Ordered)
	}
	results := to.Adopted.Send(ctx, messages)

	// The messages have gone, so they are recorded even if the time for sending has run out.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Lease)
	defer cancel()
	var writes errgroup.Group
	writes.SetLimit(ParallelWrites)
	errs := make([]error, len(letters))
	var accepted []string
	for i, o := range letters {
		if errs[i] = results[i].Err; errs[i] != nil {
			continue
		}
		accepted = append(accepted, o.ID)
		sent := ledger.SentReplay{ID: o.message.ID, Replay: o.record.Claim.Replay, At: now.UTC(), Origin: o.message.Origin}
		for _, id := range []string{results[i].ID, foreign.FrameworkID(o.message)} {
			if id != "" {
				writes.Go(func() error { return r.ledgerOf(o.Consumer).SaveSent(ctx, id, sent) })
			}
		}
	}
	err := writes.Wait()
	if err != nil {
		err = fmt.Errorf("letters were sent, and one that comes back may be listed as a new letter: %w", err)
	}
	if to.Adopted.Sent != nil {
		err = errors.Join(err, to.Adopted.Sent(ctx, accepted))
	}
	return errs, err
}

// watchAdopted returns the jobs that have been watched for long enough to assume that they will not come back to the DLQ. All
// jobs must be for one consumer. Call it before reading their outcomes. Otherwise the archiver could take a failed message from
// the DLQ between the two calls, and neither call would see the failure.
func (r *run) watchAdopted(ctx context.Context, jobs []*job) (over []*job, err error) {
	a := r.adopted(jobs[0])
	if a == nil {
		return nil, nil
	}
	queue, err := a.Depth(ctx)
	if err != nil {
		return nil, err
	}
	now := r.Clock.Now()
	unrecorded, err := a.Unrecorded(ctx)
	if err != nil {
		return nil, err
	}
	archived := unrecorded == 0
	if !archived || queue.Total() > 0 {
		a.emptySince = time.Time{}
	} else if a.emptySince.IsZero() {
		a.emptySince = now
	}
	for _, j := range jobs {
		// A message behind a backlog, or whose consumer is down, has had no chance to fail.
		if j.watchedSince.IsZero() && queue.Ready+queue.Delayed == 0 {
			j.watchedSince = now
		}
		if j.watchedSince.IsZero() || !j.claim.Sent {
			continue
		}
		watched := now.Sub(j.watchedSince)
		drained := !a.emptySince.IsZero() && min(watched, now.Sub(a.emptySince)) >= countsSettleIn
		switch {
		case drained, watched >= a.Watch && archived:
			over = append(over, j)
		case watched < a.Watch && !r.stopping():
			r.watching = true
		}
	}
	return over, nil
}

// awaited counts the pending letters that take up room in the window. An adopted DLQ's letter takes no room once its cause is
// proven to be fixed. Otherwise each letter would take up room for the whole of its watch time.
func (r *run) awaited() (n int) {
	for _, j := range r.pending {
		if r.adopted(j) == nil || !j.fix.proven {
			n++
		}
	}
	return n
}

// describeWatch describes the wait for an adopted DLQ's letters. It returns "" if the run is not waiting for any.
func (r *run) describeWatch() string {
	i := slices.IndexFunc(r.pending, func(j *job) bool { return r.adopted(j) != nil })
	switch {
	case i < 0 || (r.queue.trial == 0 && r.unsent() > 0):
		return ""
	case r.pending[i].watchedSince.IsZero():
		return "the consumer of " + r.adopted(r.pending[i]).Name + " to receive all that is in that queue"
	default:
		return fmt.Sprintf("any letter to come back from %s, which may take %s", r.adopted(r.pending[i]).Name, r.adopted(r.pending[i]).Watch)
	}
}
