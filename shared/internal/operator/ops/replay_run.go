package ops

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/google/uuid"

	"github.com/siding-dlq/siding/shared/internal/adopt"
	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// Run replays the plan's letters, and fills in o.By. The counts are valid even with an
// error. Cancelling ctx stops it after the current batch is sent.
func (p *ReplayPlan) Run(ctx context.Context, o replay.Options) (final replay.Progress, err error) {
	items, places := p.items()
	if p.stage.IsFolder() && len(items) == 0 {
		if p.stage.folder.dlq.Client == nil { // it has not connected to AWS
			return replay.Progress{Phase: replay.Done}, nil
		}
		return p.run(ctx, replay.Deps{}, nil, nil, o) // only to delete what was sent earlier
	}
	s, resends := new(*p.stage), new(replay.Resends)
	s.sqs = sqs.New(s.sqs.Options(), resends.Watch)
	final = replay.Progress{Phase: replay.Stopped, Selected: p.Letters, Unsent: p.Letters}
	if err := CheckNote(o.Note); err != nil {
		return final, err
	}
	if p.Unknown > 0 && !p.unknownConfirmed {
		return final, ErrUnchecked
	}
	if o.By, err = s.Operator(ctx); err != nil {
		return final, err
	}
	o.Wait = o.Wait || len(p.former) > 0
	bodies := replayBodies{s.View(false), newSpool(s.archive.Store(), places), p.edited}
	defer func() { err = errors.Join(err, bodies.spool.close()) }()
	deps := replay.Deps{
		Table: s.rows, Clock: replay.SystemClock{}, Consumers: map[string]replay.Consumer{}, Resends: resends,
		Erased: bodies.erased, Load: bodies.load, MaskCause: bodies.maskCause, ArchivedReplays: s.archivedReplays, CheckRunning: s.checkReading,
	}
	for _, c := range s.Consumers {
		if !slices.ContainsFunc(items, func(item replay.Item) bool { return item.Consumer == c.Name && (o.Wait || !item.Underway) }) {
			continue
		}
		if err := s.checkReading(ctx, c.Name); err != nil {
			return final, err
		}
		if c.Adopted {
			if deps.Consumers[c.Name], err = s.adoptedConsumer(ctx, c, o.Watch); err != nil {
				return final, err
			}
			continue
		}
		deps.Consumers[c.Name] = replay.Consumer{Sender: s.senderOf(c), Ordered: c.Queues.Retry.FIFO, Retention: c.Queues.Retry.Retention}
	}
	if final, err = p.run(ctx, deps, items, bodies.spool, o); ctx.Err() != nil {
		return final, err
	}
	return final, errors.Join(err, p.discardFormer(ctx, o.By))
}

// senderOf returns what sends envelopes to c's queues.
func (s *Stage) senderOf(c settings.DeployedConsumer) handoff.Sender {
	return handoff.Sender{SQS: sqsio.Client{API: s.sqs}, Spills: handoff.Spills{Store: s.bucket, Consumer: c.Name}, Queues: c.Queues}
}

// replayBodies gives a replay its messages.
type replayBodies struct {
	view  View
	spool *spool
	// edited, if set, is sent in place of the body.
	edited *string
}

// erased implements replay.Deps.Erased.
func (b replayBodies) erased(ctx context.Context, items []replay.Item) ([]bool, error) {
	ids := make([]identity, len(items))
	for i, item := range items {
		ids[i] = identity{item.Consumer, item.ID}
	}
	return b.spool.refresh(ctx, ids)
}

// load implements replay.Deps.Load.
func (b replayBodies) load(_ context.Context, item replay.Item) (message.Message, error) {
	m, err := b.spool.message(identity{item.Consumer, item.ID})
	if err != nil {
		return m, err
	}
	switch adopted := b.view.Stage.isAdopted(item.Consumer); {
	case adopted && b.edited != nil:
		m, err = adopt.EditedPayload(m, *b.edited)
	case adopted:
		m, err = adopt.Payload(m)
	case b.edited != nil:
		m.Body = *b.edited
	}
	if b.edited != nil {
		m.ID, m.Origin.CopyOf, m.Tombstone = uuid.NewString(), m.ID, false
	}
	return m, cmp.Or(err, b.view.Stage.checkOrigin(item.Consumer, m))
}

// maskCause implements replay.Deps.MaskCause.
func (b replayBodies) maskCause(item replay.Item, cause string) string {
	if !b.view.MasksAny() {
		return cause
	}
	m, err := b.load(context.Background(), item)
	if err != nil { // an earlier run sent the letter, or this one has ended
		return b.view.maskWhole(item.Consumer, cause)
	}
	masked, _ := b.view.Mask(Letter{Letter: letter.Letter{Consumer: item.Consumer, Message: m, Cause: cause}})
	return masked.Cause
}

// clockSlack is how far an operator's clock may be ahead of AWS's.
const clockSlack = 15 * time.Minute

// archivedReplays implements replay.Deps.ArchivedReplays.
func (s *Stage) archivedReplays(ctx context.Context, consumer string, since time.Time) (map[string]int, error) {
	replays := map[string]int{}
	err := s.search(Filter{}).scan(ctx, archive.Query{Consumer: consumer, Since: since.Add(-clockSlack)},
		func(c *storedCopy) { replays[c.head.ID] = max(replays[c.head.ID], c.head.Replay) },
		func(e *archive.Entry) (*storedCopy, bool, error) {
			return &storedCopy{head: summaryOf(&e.Head)}, e.Head.Replay > 0, nil
		})
	return replays, err
}
