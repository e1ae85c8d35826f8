package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// Item is what a run holds of a letter until it is its turn.
type Item struct {
	Consumer, ID string
	// Underway says that an earlier run has sent it, so it is only waited for.
	Underway bool

	key, cause string
	failure    ledger.Failure
	position   Position
	// over is the last replay that had ended, or lapsed, when it was selected.
	// The failure of a later one is news, and stops the run.
	over  int
	claim ledger.Claim
}

// ItemOf freezes a message's latest letter, of which it needs only the head.
// It returns false for one that is resolved or discarded.
func ItemOf(l letter.Letter, f ledger.Failure, at Position, story ledger.ReplayRecord, now time.Time) (Item, bool) {
	item := Item{Consumer: l.Consumer, ID: l.ID, key: l.Message.Key, cause: l.CauseID, failure: f, position: at, over: story.LastReplay(f)}
	status, _ := story.StatusOf(f, now)
	if status == ledger.StatusReplaying {
		item.Underway, item.claim, item.over = story.Claim.Sent, story.Claim, story.Claim.Replay-1
	}
	return item, status == ledger.StatusOpen || status == ledger.StatusReplaying
}

// Position is a message's place among those of its key.
type Position struct {
	sent time.Time
	// sequence is a decimal number, as SQS's take 128 bits. It compares only
	// within one stream.
	stream, sequence string
}

// PositionOf returns the position of a message from that origin.
func PositionOf(o message.Origin) Position {
	if o.Source == message.Kafka {
		return Position{o.SentAt, fmt.Sprint(o.Kafka.Topic, "/", o.Kafka.Partition), strconv.FormatInt(o.Kafka.Offset, 10)}
	}
	if sequence := o.SQS.Get("SequenceNumber"); sequence != "" {
		return Position{o.SentAt, o.ARN, sequence}
	}
	return Position{sent: o.SentAt}
}

// lane is letters that must go in order, from next on.
type lane struct {
	jobs []*job
	next int
}

func (l *lane) head() *job {
	if l.next == len(l.jobs) {
		return nil
	}
	return l.jobs[l.next]
}

// lanesOf gives each key of an ordered consumer a lane, and each other letter
// one of its own, oldest first.
func lanesOf(jobs []*job, consumers map[string]Consumer) []*lane {
	slices.SortFunc(jobs, func(a, b *job) int {
		return cmp.Or(a.position.sent.Compare(b.position.sent), a.failure.RanAt.Compare(b.failure.RanAt), cmp.Compare(a.ID, b.ID))
	})
	var lanes []*lane
	keyed := map[[2]string]*lane{}
	for _, j := range jobs {
		key := [2]string{j.Consumer, j.key}
		if j.lane = keyed[key]; j.lane == nil {
			j.lane = &lane{}
			lanes = append(lanes, j.lane)
			if j.key != "" && consumers[j.Consumer].Ordered {
				keyed[key] = j.lane
			}
		}
		j.lane.jobs = append(j.lane.jobs, j)
	}
	for _, l := range keyed {
		l.sortBySequence()
	}
	return lanes
}

// sortBySequence overrules producers' clocks. A key that moved to another
// partition has its streams in the order that they began.
func (l *lane) sortBySequence() {
	began := map[string]int{}
	for i, j := range slices.Backward(l.jobs) {
		began[j.position.stream] = i
	}
	slices.SortStableFunc(l.jobs, func(a, b *job) int {
		p, q := a.position, b.position
		return cmp.Or(cmp.Compare(began[p.stream], began[q.stream]), cmp.Compare(len(p.sequence), len(q.sequence)), cmp.Compare(p.sequence, q.sequence))
	})
}
