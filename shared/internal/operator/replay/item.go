package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/source/registry"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// Item is a letter to replay, without its message, which is loaded just before it is sent.
type Item struct {
	Consumer, ID string
	// Underway is true if an earlier run sent the letter. This run only waits for its outcome.
	Underway bool

	key, cause string
	failure    ledger.Failure
	position   Position
	// unknown is true if the letter's reason is letter.Unknown: the handler may or may not have taken effect.
	unknown bool
	// lastEnded is the last replay that had ended or expired when the letter was selected.
	// If a later replay fails, that counts against this run.
	lastEnded int
	claim     ledger.Claim
}

// ItemOf returns the Item for a message's latest letter. It reads only the letter's consumer, ID, key, reason and cause.
// It returns false unless the letter is open or being replayed.
func ItemOf(l letter.Letter, f ledger.Failure, at Position, record ledger.ReplayRecord, now time.Time) (Item, bool) {
	item := Item{Consumer: l.Consumer, ID: l.ID, key: l.Message.Key, cause: l.CauseID, failure: f, position: at, lastEnded: record.LastReplay(f)}
	item.unknown = l.Reason == letter.Unknown
	status, _ := record.StatusOf(f, now)
	if status == ledger.StatusReplaying {
		item.Underway, item.claim, item.lastEnded = record.Claim.Sent, record.Claim, record.Claim.Replay-1
	}
	return item, status == ledger.StatusOpen || status == ledger.StatusReplaying
}

// Position orders a message among others with the same key.
type Position struct {
	Sent time.Time
	// Sequence is a decimal string, because SQS's sequence numbers have 128 bits.
	// Sequences are comparable only within one stream.
	Stream, Sequence string
}

// PositionOf returns the position of a message from that origin.
func PositionOf(o message.Origin) Position {
	stream, sequence := registry.KindOfOrigin(o).Position(o)
	return Position{o.SentAt, stream, sequence}
}

// orderingGroup is a list of letters that must be sent in order. The next field is the index of the first unsent letter.
type orderingGroup struct {
	jobs []*job
	next int
}

func (g *orderingGroup) head() *job {
	if g.next == len(g.jobs) {
		return nil
	}
	return g.jobs[g.next]
}

// groupsOf divides letters into ordering groups, oldest first. An ordered consumer's letters are grouped by key. Every
// other letter is a group by itself.
func groupsOf(jobs []*job, consumers map[string]Consumer) []*orderingGroup {
	slices.SortFunc(jobs, func(a, b *job) int {
		return cmp.Or(a.position.Sent.Compare(b.position.Sent), a.failure.RanAt.Compare(b.failure.RanAt), cmp.Compare(a.ID, b.ID))
	})
	var groups []*orderingGroup
	keyed := map[[2]string]*orderingGroup{}
	for _, j := range jobs {
		key := [2]string{j.Consumer, j.key}
		if j.group = keyed[key]; j.group == nil {
			j.group = &orderingGroup{}
			groups = append(groups, j.group)
			if j.key != "" && consumers[j.Consumer].Ordered {
				keyed[key] = j.group
			}
		}
		j.group.jobs = append(j.group.jobs, j)
	}
	for _, g := range keyed {
		g.sortBySequence()
	}
	return groups
}

// sortBySequence reorders a group by the source's sequence numbers, which are more reliable than producers' clocks. The
// group must already be sorted by time. Sequence numbers are comparable only within a series. Each stream is a series,
// and a new series begins if its topic is deleted and recreated. The series with the oldest message comes first.
func (g *orderingGroup) sortBySequence() {
	seriesOf, highest := map[*job]int{}, map[string]*job{}
	for i, j := range g.jobs {
		top := highest[j.position.Stream]
		if top == nil || restartedBetween(top, j) {
			seriesOf[j], highest[j.position.Stream] = i, j
			continue
		}
		if seriesOf[j] = seriesOf[top]; j.position.compareSequence(top.position) > 0 {
			highest[j.position.Stream] = j
		}
	}
	slices.SortStableFunc(g.jobs, func(a, b *job) int {
		return cmp.Or(cmp.Compare(seriesOf[a], seriesOf[b]), a.position.compareSequence(b.position))
	})
}

func (p Position) compareSequence(q Position) int {
	return cmp.Or(cmp.Compare(len(p.Sequence), len(q.Sequence)), cmp.Compare(p.Sequence, q.Sequence))
}

// minRestart is less than the time that it takes to delete a topic and make it again.
const minRestart = time.Second

// restartedBetween reports whether a stream's sequence numbers restarted between jobs a and b. It looks for a b that was sent
// later but does not have a higher number. A producer with a wrong clock would look the same, so the consumer's history must also
// show that a came first. Replays start with a key's first letter, so the job with more replays came first. If both have the same
// number of replays, the job that ran earlier came first.
func restartedBetween(a, b *job) bool {
	ranFirst := cmp.Or(cmp.Compare(b.failure.Replay, a.failure.Replay), a.failure.RanAt.Compare(b.failure.RanAt)) < 0
	return b.position.compareSequence(a.position) <= 0 && b.position.Sent.Sub(a.position.Sent) >= minRestart && ranFirst
}
