package rabbitmq

import (
	"crypto/rand"
	"maps"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/engine"
)

// Nothing in an event tells two equal messages from one that came twice. There is no delivery tag,
// all properties may be equal, and Lambda may retry a batch without setting the redelivered flag.
// So each message gets a random tag at the end of its ID, and a tag is used again only when this
// process knows that its message was not acknowledged. Any doubt then makes an extra letter, and
// does not hide one.

const (
	tagSeparator = "~"
	tagLength    = 8
	// tagLifetime is how long the tags of a failed batch are kept. Lambda retries within seconds.
	// After longer, another process may have acknowledged the batch.
	tagLifetime = time.Minute
)

// untagged returns an ID without its tag. An ID with no tag ends in a hyphen and a hash.
func untagged(id string) string {
	if i := len(id) - tagLength - len(tagSeparator); i >= 0 && strings.HasPrefix(id[i:], tagSeparator) {
		return id[:i]
	}
	return id
}

// tagger is a Source that gives equal messages different IDs. It serves one invocation at a time.
type tagger struct {
	*Source
	// unacknowledged holds the IDs of failed batches, in the queue's order, by untagged ID.
	unacknowledged map[string]failedIDs
}

type failedIDs struct {
	ids []string
	at  time.Time
}

// Parse implements engine.Source.
func (t *tagger) Parse(payload []byte) (engine.Batch, error) {
	parsed, err := t.Source.Parse(payload)
	deliveries, isDeadLetters := parsed.(deadLetters)
	if !isDeadLetters {
		return parsed, err
	}
	now := t.Now()
	maps.DeleteFunc(t.unacknowledged, func(_ string, f failedIDs) bool { return now.Sub(f.at) > tagLifetime })
	b := taggedBatch{parsed, t, map[string][]string{}}
	for _, d := range deliveries {
		id := d.Message.ID
		d.Message.ID = t.next(id)
		b.ids[id] = append(b.ids[id], d.Message.ID)
	}
	return b, nil
}

// next returns id with a tag: that of the first such message that is due to come back, or a new one.
func (t *tagger) next(id string) string {
	f := t.unacknowledged[id]
	if len(f.ids) == 0 {
		return id + tagSeparator + strings.ToLower(rand.Text()[:tagLength])
	}
	t.unacknowledged[id] = failedIDs{f.ids[1:], f.at}
	return f.ids[0]
}

type taggedBatch struct {
	engine.Batch
	tagger *tagger
	// ids holds the batch's IDs, in order, by untagged ID.
	ids map[string][]string
}

// Answer implements engine.Batch. If the batch fails, it keeps the tags for the retry.
func (b taggedBatch) Answer() ([]byte, error) {
	answer, err := b.Batch.Answer()
	if err != nil {
		t := b.tagger
		for id, tagged := range b.ids {
			t.unacknowledged[id] = failedIDs{append(tagged, t.unacknowledged[id].ids...), t.Now()}
		}
	}
	return answer, err
}
