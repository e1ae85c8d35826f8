package e2e

import (
	"crypto/rand"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// logLag is how long a log line may take to appear after its message has left the queues.
const logLag = 20 * time.Second

// trial is one run of a scenario against one consumer.
type trial struct {
	*testing.T
	*watcher
	lastSent time.Time
}

func newTrial(t *testing.T, w *watcher) *trial { return &trial{T: t, watcher: w, lastSent: time.Now()} }

// probe is a test message. Its exported fields form the body, which tells the drill function what to do.
type probe struct {
	ID            string    `json:"id"`
	Do            string    `json:"do"`
	Times         int       `json:"times,omitempty"`
	Until         time.Time `json:"until,omitzero"`
	SleepMS       int       `json:"sleep_ms,omitempty"`
	UntilReplayIn string    `json:"until_replay_in,omitempty"`

	body, group string
	attributes  message.Attributes
	// messageID is set when the probe is sent.
	messageID string
}

// drill returns a copy of p with a new ID, and with a body that tells the drill function what to do.
func (t *trial) drill(p probe) *probe {
	p.ID = rand.Text()
	body, err := json.Marshal(p)
	require.NoError(t, err)
	p.body = string(body)
	return &p
}

func (t *trial) healthy(n int) []*probe {
	probes := make([]*probe, n)
	for i := range probes {
		probes[i] = t.drill(probe{Do: "ok"})
	}
	return probes
}

func (t *trial) send(probes ...*probe) { t.sendTo(t.source, probes...) }

// sendTo sends probes to a source. If the source is ordered, each probe that has no group gets a new one.
func (t *trial) sendTo(source Source, probes ...*probe) {
	messages := make([]message.Message, len(probes))
	for i, p := range probes {
		if source.Ordered && p.group == "" {
			p.group = rand.Text()
		}
		messages[i] = message.Message{Body: p.body, Key: p.group, Attributes: p.attributes}
	}
	ids, err := source.Publish(t.Context(), messages)
	require.NoError(t, err)
	for i, p := range probes {
		p.messageID = ids[i]
	}
	t.sent()
}

// sent updates lastSent. Call it after sending a message to the consumer by any route.
func (t *trial) sent() { t.lastSent = time.Now() }

// expect waits for the consumer to finish all that was sent, and then runs the assertions.
func (t *trial) expect(judge func(checker)) {
	t.Helper()
	_, err := t.settled(t.Context(), t.lastSent)
	require.NoError(t, err)
	since := t.lastSent
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		seen, err := t.settled(t.Context(), since)
		require.NoError(c, err)
		since = seen.quietAt // if the assertions fail, the next try takes a new snapshot
		judge(checker{c, seen, t.consumer.Name})
	}, logLag+2*t.target.Lag, pollEvery)
}

// checker asserts what a scenario expects of a snapshot.
type checker struct {
	*assert.CollectT
	snapshot
	consumer string
}

// ran checks that p's runs had exactly the attempt numbers 1 to n. An attempt may repeat.
func (v checker) ran(p *probe, n int) {
	var want, got []int
	for i := range n {
		want = append(want, i+1)
	}
	for _, r := range v.runs[p.ID] {
		got = append(got, r.Attempt)
	}
	slices.Sort(got)
	assert.Equal(v, want, slices.Compact(got), "the attempts of %.100s", p.body)
}

// handled checks that each probe succeeded on the given attempt, with no letter.
func (v checker) handled(attempt int, probes ...*probe) {
	for _, p := range probes {
		v.ran(p, attempt)
		assert.True(v, slices.ContainsFunc(v.runs[p.ID], func(r drillRun) bool { return r.OK }), "%s never succeeded", p.body)
		assert.Empty(v, v.letters[p.messageID].Reason, "%s has a letter", p.body)
	}
}

// archived checks that p is in the archive as it was sent, and returns its letter.
func (v checker) archived(p *probe, reason letter.Reason, attempts int) letter.Letter {
	l, found := v.letters[p.messageID]
	require.True(v, found, "no letter for %.100s", p.body)
	assert.Equal(v, reason, l.Reason, "with the error %s", l.Error)
	assert.Equal(v, attempts, l.Attempts)
	assert.Equal(v, v.consumer, l.Consumer)
	assert.Equal(v, p.group, l.Message.Key)
	assert.Len(v, l.Message.Attributes, len(p.attributes))
	if l.Message.Body != p.body { // not assert.Equal, which would print megabytes
		assert.Failf(v, "the body changed", "sent %d bytes and archived %d:\n%.200q\n%.200q", len(p.body), len(l.Message.Body), p.body, l.Message.Body)
	}
	v.ran(p, attempts)
	return l
}

// firstAt returns the time of p's first run with the given attempt number.
func (v checker) firstAt(p *probe, attempt int) time.Time {
	i := slices.IndexFunc(v.runs[p.ID], func(r drillRun) bool { return r.Attempt == attempt })
	require.GreaterOrEqual(v, i, 0, "%.100s never ran as attempt %d", p.body, attempt)
	return v.runs[p.ID][i].Time
}

func outcomes(l letter.Letter) (all []letter.Outcome) {
	for _, r := range l.History {
		all = append(all, r.Outcome)
	}
	return all
}
