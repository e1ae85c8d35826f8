package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/google/uuid"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/mask"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/redact"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// Preview summarizes the letters that an action will apply to.
type Preview struct {
	// Letters is how many the action applies to.
	Letters int `json:"letters"`
	// Causes breaks Letters down by cause, the largest first.
	Causes []CauseCount `json:"causes"`
	// Notes are warnings to show before confirming, such as which letters are left out and why.
	Notes []string `json:"notes,omitempty"`
}

// CauseCount counts one consumer's letters of one cause.
type CauseCount struct {
	Consumer string `json:"consumer"`
	CauseID  string `json:"cause_id"`
	Cause    string `json:"cause"`
	Count    int    `json:"count"`
}

func previewOf(letters []*storedCopy, leftOut map[string]int) Preview {
	counts := map[CauseCount]int{}
	for _, c := range letters {
		counts[CauseCount{Consumer: c.head.Consumer, CauseID: c.head.CauseID, Cause: c.head.Cause}]++
	}
	p := Preview{Letters: len(letters), Causes: []CauseCount{}}
	for cause, count := range counts {
		cause.Count = count
		p.Causes = append(p.Causes, cause)
	}
	slices.SortFunc(p.Causes, func(a, b CauseCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Consumer, b.Consumer), cmp.Compare(a.CauseID, b.CauseID))
	})
	for _, why := range slices.Sorted(maps.Keys(leftOut)) {
		p.Notes = append(p.Notes, fmt.Sprintf("Left out: %d %s.", leftOut[why], why))
	}
	return p
}

// selectForAction returns the selected letters with the ledger records and positions
// that an action needs.
func (s *Stage) selectForAction(ctx context.Context, f Filter) (letters []*storedCopy, search *search, err error) {
	search = s.search(f)
	search.forAction, search.fullRecords = true, true
	selected, err := latest(ctx, search, func(c *storedCopy) *storedCopy {
		c.head.Error = "" // saves up to 4 KB a letter; previews show only the cause
		return c
	})
	if err != nil {
		return nil, search, err
	}
	for _, c := range selected {
		letters = append(letters, c)
	}
	return letters, search, nil
}

// ReplayPlan is a fixed list of letters to replay. It holds no bodies.
type ReplayPlan struct {
	Preview
	stage  *Stage
	items  []replay.Item
	places map[identity]archive.Place
	edited *string
	former formerLetters
}

// PlanReplay selects the open letters that meet f. It changes nothing.
func (s *Stage) PlanReplay(ctx context.Context, f Filter) (*ReplayPlan, Damage, error) {
	selected, search, err := s.selectForAction(ctx, f)
	if err != nil {
		return nil, search.damage, err
	}
	p := &ReplayPlan{stage: s, places: map[identity]archive.Place{}, former: formerLetters{}}
	var toSend []*storedCopy
	leftOut, deployed, tainted := map[string]int{}, s.ConsumerNames(), search.damage.tainted()
	for _, c := range selected {
		head := letter.Letter{Consumer: s.currentName(c.head.Consumer), ID: c.head.ID, CauseID: c.head.CauseID, Message: message.Message{Key: c.head.Key}}
		item, wanted := replay.ItemOf(head, c.failure, c.position, c.record, search.now)
		switch {
		case !wanted:
			leftOut["already "+string(c.head.Status)]++
		case c.lost:
			leftOut["whose message was lost, which can only be discarded"]++
		case tainted[c.place.Object]:
			leftOut["in a damaged object, whose bytes cannot be trusted"]++
		case !slices.Contains(deployed, item.Consumer):
			leftOut["of "+item.Consumer+", which the stage no longer has. To replay them, name it in a consumer's `formerly`"]++
		case item.Underway && item.Consumer != c.head.Consumer:
			leftOut["that were replaying when "+c.head.Consumer+" was renamed. Reopen them with `siding restore --status replaying`"]++
		case p.places[identity{item.Consumer, item.ID}] != archive.Place{}:
			leftOut["that failed under two names of one consumer, and so go once"]++
			p.addFormer(c)
		case s.lacksReplayTo(item.Consumer):
			leftOut["of "+item.Consumer+", which has no sqs.replay_to"]++
		case item.Underway:
			leftOut["already replaying"]++
			p.items = append(p.items, item)
		default:
			toSend, p.items, p.places[identity{item.Consumer, item.ID}] = append(toSend, c), append(p.items, item), c.place
			p.addFormer(c)
		}
	}
	p.Preview = previewOf(toSend, leftOut)
	p.Notes = slices.Concat(p.Notes, f.Notes(len(selected)), p.formerNotes())
	for _, c := range s.Consumers {
		if !slices.ContainsFunc(p.Causes, func(cause CauseCount) bool { return s.currentName(cause.Consumer) == c.Name }) {
			continue
		}
		if c.Queues.DLQ.FIFO {
			p.Notes = append(p.Notes, c.Name+" is ordered. Each key's letters go in their original order, but later messages of those keys may already have run.")
		}
		if c.Adopted {
			notes, err := s.adoptedNotes(ctx, c)
			if err != nil {
				return nil, search.damage, err
			}
			p.Notes = append(p.Notes, notes...)
		}
		if err := s.checkConsumer(ctx, c.Name); errors.Is(err, ErrPaused) || errors.Is(err, ErrNoMapping) || errors.Is(err, ErrBraked) {
			p.Notes = append(p.Notes, err.Error()+".")
		} else if err != nil {
			return nil, search.damage, err
		}
	}
	return p, search.damage, nil
}

// MaxEditedBytes is the size of the largest edited body.
const MaxEditedBytes = MaxEventBytes

// Edit makes a plan of one letter send a copy with another body. The copy has
// an ID of its own, so that a handler that deduplicates on ID will run it.
func (p *ReplayPlan) Edit(body string) error {
	switch {
	case p.Letters != 1:
		return fmt.Errorf("an edited body goes with exactly one open letter, and the selection has %d", p.Letters)
	case len(body) > MaxEditedBytes:
		return fmt.Errorf("the edited body is over the limit of %d MiB", MaxEditedBytes>>20)
	}
	p.edited = &body
	p.Notes = append(p.Notes, fmt.Sprintf("It goes as a copy with a new id and the edited body, of %d bytes. The letter itself is not changed.", len(body)))
	return nil
}

// Run replays the plan's letters, and fills in o.By. The counts are valid even with an
// error. Cancelling ctx stops it after the current batch is sent.
func (p *ReplayPlan) Run(ctx context.Context, o replay.Options) (final replay.Progress, err error) {
	s := p.stage
	final = replay.Progress{Phase: replay.Stopped, Selected: p.Letters, Unsent: p.Letters}
	if err := CheckNote(o.Note); err != nil {
		return final, err
	}
	if o.By, err = s.Operator(ctx); err != nil {
		return final, err
	}
	o.Wait = o.Wait || len(p.former) > 0
	bodies := &spool{archive: s.archive, unread: linesByObject(maps.Values(p.places)), spans: map[archive.Place]span{}}
	defer func() { err = errors.Join(err, bodies.close()) }()
	deps := replay.Deps{Table: s.replayTable(), Clock: replay.SystemClock{}, Consumers: map[string]replay.Consumer{}, ArchivedReplays: s.archivedReplays}
	deps.CheckRunning = func(ctx context.Context, consumer string) error {
		return cmp.Or(s.checkMapped(ctx, consumer), s.checkRunning(ctx, consumer))
	}
	deps.Load = func(ctx context.Context, item replay.Item) (message.Message, error) {
		m, err := bodies.message(ctx, p.places[identity{item.Consumer, item.ID}])
		if p.edited != nil {
			m.ID, m.Origin.CopyOf, m.Body, m.Tombstone = uuid.NewString(), m.ID, *p.edited, false
		}
		return m, cmp.Or(err, s.checkOrigin(item.Consumer, m))
	}
	if view := s.View(false); view.masksAny() {
		deps.MaskCause = func(item replay.Item, cause string) string {
			m, err := deps.Load(ctx, item)
			if err != nil {
				return redact.Mark // without the body, no word is known to be safe
			}
			masked, _ := mask.Letter(letter.Letter{Message: m, Cause: cause}, view.maskOf(item.Consumer, m.Origin.DeadLetter.Consumer))
			return masked.Cause
		}
	}
	for _, c := range s.Consumers {
		if !slices.ContainsFunc(p.items, func(item replay.Item) bool { return item.Consumer == c.Name && (o.Wait || !item.Underway) }) {
			continue
		}
		if err := s.checkConsumer(ctx, c.Name); err != nil {
			return final, err
		}
		if c.Adopted {
			if deps.Consumers[c.Name], err = s.adoptedConsumer(ctx, c, o.Watch); err != nil {
				return final, err
			}
			continue
		}
		sender := handoff.Sender{SQS: sqsio.Client{API: s.sqs}, Spills: handoff.Spills{Store: s.bucket, Consumer: c.Name}, Queues: c.Queues}
		deps.Consumers[c.Name] = replay.Consumer{Sender: sender, Ordered: c.Queues.Retry.FIFO, Retention: c.Queues.Retry.Retention}
	}
	if final, err = replay.Run(ctx, deps, p.items, o); ctx.Err() != nil {
		return final, err
	}
	return final, errors.Join(err, p.discardFormer(ctx, o.By))
}

// ErrNoMapping means that nothing reads a consumer's retry queue, or an adopted DLQ.
var ErrNoMapping = errors.New("has no mapping")

// checkConsumer fails with ErrNoMapping, ErrPaused or ErrBraked if a consumer could not judge a replay now.
func (s *Stage) checkConsumer(ctx context.Context, consumer string) error {
	if err := s.checkMapped(ctx, consumer); err != nil {
		return err
	}
	return s.checkReplayable(ctx, consumer)
}

func (s *Stage) checkMapped(ctx context.Context, consumer string) error {
	c, err := s.Consumer(consumer)
	if err != nil {
		return err
	}
	mappings, err := s.mappings(ctx, c)
	watched, queue := c.Queues.Retry.ARN, "retry queue, so it would not run a replay"
	if c.Adopted {
		watched, queue = c.Queues.DLQ.ARN, "DLQ, so a letter that came back would not be seen"
	}
	readsRetries := func(m Mapping) bool {
		return m.Source == settings.QueueNameOf(watched) && m.UUID != "" && m.State != "Deleting"
	}
	if err != nil || slices.ContainsFunc(mappings, readsRetries) {
		return err
	}
	return fmt.Errorf("%s %w for its %s: check the stack for a failed deploy or for drift", c.Name, ErrNoMapping, queue)
}

// replayTable returns the ledger with a connection for each of a replay's parallel writes.
// The SDK keeps only ten, and would open the others again for every batch.
func (s *Stage) replayTable() ledger.DynamoDB {
	table, options := s.table, s.table.API.Options()
	if client, ok := options.HTTPClient.(*awshttp.BuildableClient); ok {
		options.HTTPClient = client.WithTransportOptions(func(t *http.Transport) {
			t.MaxIdleConns, t.MaxIdleConnsPerHost = replay.ParallelWrites, replay.ParallelWrites
		})
		table.API = dynamodb.New(options)
	}
	return table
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
