// Package compat checks that this release opens, whole, what each earlier format
// version stored. Never change a sample: a new version gets a new folder.
package compat

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/strict"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// version is one version's samples, and a time just after they were stored.
type version struct {
	fs.FS
	now time.Time
}

var (
	v1 = version{os.DirFS("testdata/v1"), time.Date(2026, 12, 31, 23, 35, 2, 0, time.UTC)}
	v2 = version{os.DirFS("testdata/v2"), time.Date(2027, 1, 1, 5, 1, 39, 0, time.UTC)} // written by its record.go
)

// binaryKey is the key of the samples' Kafka records. It is not UTF-8.
const binaryKey = "k\xe9"

func lines(t testing.TB, samples fs.FS, name string) []string {
	t.Helper()
	data, err := fs.ReadFile(samples, name)
	require.NoError(t, err)
	return slices.Collect(strings.Lines(string(data)))
}

func parse[T any](t testing.TB, documents ...string) []T {
	t.Helper()
	values := make([]T, len(documents))
	for i, document := range documents {
		require.NoError(t, json.Unmarshal([]byte(document), &values[i]))
	}
	return values
}

type row struct {
	PK, SK string
	Data   json.RawMessage
	Serial int64
}

// restore returns a stage whose bucket and ledger hold the samples. It has none of p's consumers yet.
func restore(t testing.TB, samples version, p *plan.Plan) (*memstack.Stage, []row) {
	t.Helper()
	stage := memstack.NewStage(p, memstack.Options{Output: io.Discard, Seed: 1}) // seed 0 gave the samples their SQS IDs
	stage.Advance(samples.now.Sub(stage.Now()))
	require.NoError(t, fs.WalkDir(samples, "bucket", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(samples, path)
		require.NoError(t, err)
		return stage.Bucket.Put(t.Context(), strings.TrimPrefix(path, "bucket/"), data)
	}))
	rows := parse[row](t, lines(t, samples, "ledger.jsonl")...)
	for _, r := range rows {
		require.NoError(t, stage.Deps.Table.Put(t.Context(), []ledger.Row{{Key: ledger.Key{Partition: r.PK, Sort: r.SK}, Data: string(r.Data), Serial: r.Serial}}))
	}
	return stage, rows
}

// queued is a message in a queue of version 2.
type queued struct {
	Queue, ID, Group, Body string
	Receives               int
	Attributes             map[string]string
}

// queuedAs returns the documents in version 2's queues that are of a kind, "letter" or "envelope".
func queuedAs(t testing.TB, kind string) (documents []string) {
	for _, m := range parse[queued](t, lines(t, v2, "queues.jsonl")...) {
		if m.Attributes["siding"] == kind {
			documents = append(documents, m.Body)
		}
	}
	require.NotEmpty(t, documents)
	return documents
}

// assertWhole checks that what was read has each field of the stored document.
func assertWhole(t *testing.T, stored string, read any, except ...string) {
	t.Helper()
	var want, got map[string]any
	written, err := json.Marshal(read)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(written, &got))
	require.NoError(t, json.Unmarshal([]byte(stored), &want))
	for _, field := range append(except, "version") {
		delete(want, field)
	}
	assert.Subset(t, got, want)
}

func TestArchivedLetters(t *testing.T) {
	for samples, count := range map[version]int{v1: 5, v2: 15} {
		stage, _ := restore(t, samples, &plan.Plan{})
		for key, data := range stage.Bucket.Objects(settings.LettersPrefix) {
			unzipped, err := gzip.NewReader(bytes.NewReader(data))
			require.NoError(t, err)
			text, err := io.ReadAll(unzipped)
			require.NoError(t, err)
			stored := slices.Collect(strings.Lines(string(text)))
			for l, err := range archive.Decode(key, data) {
				require.NoError(t, err)
				assertWhole(t, stored[0], l)
				stored, count = stored[1:], count-1
			}
			assert.Empty(t, stored)
		}
		assert.Zero(t, count)
	}
}

func TestLettersInADLQ(t *testing.T) {
	bodies := map[string]string{}
	for _, line := range append(lines(t, v1, "dlq.jsonl"), queuedAs(t, "letter")...) {
		l, err := handoff.Spills{Consumer: parse[struct{ Consumer string }](t, line)[0].Consumer}.OpenLetter(t.Context(), line)
		require.NoError(t, err)
		assertWhole(t, line, l)
		bodies[l.Consumer] += l.Message.Body
	}
	assert.Equal(t, "\x00\xff", bodies["kafka"])
	assert.Equal(t, "{\"order_id\":\"o-1002\"}\r\n", bodies["sqs"])
	assert.Equal(t, "unarchived", bodies["orders"])
}

func TestEnvelopes(t *testing.T) {
	for _, c := range []struct {
		samples           version
		envelopes         []string
		consumer, spilled string
	}{
		{v1, lines(t, v1, "retry-queue.jsonl"), "sqs", "a body that stands for one of over a megabyte"},
		{v2, queuedAs(t, "envelope"), "orders", spilledBody},
	} {
		stage, _ := restore(t, c.samples, &plan.Plan{})
		var spilled []string
		for _, line := range c.envelopes {
			envelope, err := handoff.Spills{Store: stage.Bucket, Consumer: c.consumer}.OpenEnvelope(t.Context(), line)
			require.NoError(t, err)
			if strings.Contains(line, `"spill":`) {
				assertWhole(t, line, envelope, "spill", "message")
				spilled = append(spilled, envelope.Message.Body)
			} else {
				assertWhole(t, line, envelope)
			}
		}
		assert.Equal(t, []string{c.spilled}, spilled)
	}
}

func TestParkedMessages(t *testing.T) {
	stage, _ := restore(t, v2, &plan.Plan{})
	objects := stage.Bucket.Objects(settings.ParkedPrefix)
	require.Len(t, objects, 6)
	for _, data := range objects {
		envelopes, err := strict.DecodeParked(data)
		require.NoError(t, err)
		assertWhole(t, string(data), map[string]any{"envelopes": envelopes})
	}
}

// rowKey matches a partition key: the consumer, any shard, the kind of row, and the rest.
var rowKey = regexp.MustCompile(`^(\w+)#(?:[0-9a-f]#)?(\w+)#?(.*)$`)

func TestLedgerRows(t *testing.T) {
	for samples, want := range map[version]string{
		v1: "delivery holds markers outcomes pauses places status",
		v2: "blocks brake delivery equal holds markers once outcomes pauses places status tally",
	} {
		stage, rows := restore(t, samples, &plan.Plan{})
		kinds := map[string]bool{}
		for _, r := range rows {
			parts := rowKey.FindStringSubmatch(r.PK)
			kinds[parts[2]] = true
			assertRowOpens(t, ledger.Ledger{Table: stage.Deps.Table, Consumer: parts[1]}, parts[2], parts[3], r)
		}
		assert.Equal(t, strings.Fields(want), slices.Sorted(maps.Keys(kinds)))
	}
}

func assertRowOpens(t *testing.T, l ledger.Ledger, kind, rest string, r row) {
	ctx, stored := t.Context(), string(r.Data)
	records, err := l.AllRecords(ctx)
	require.NoError(t, err)
	switch kind {
	case "delivery":
		found, err := l.Deliveries(ctx, []string{rest})
		require.NoError(t, err)
		assertWhole(t, stored, found[rest])
	case "markers":
		found, err := l.Markers(ctx, []string{r.SK})
		require.NoError(t, err)
		assertWhole(t, stored, found[r.SK])
	case "holds":
		locks, err := l.LockedAmong(ctx, rest, []string{binaryKey})
		require.NoError(t, err)
		assertWhole(t, stored, locks[ledger.HashKey(binaryKey)])
		assert.Equal(t, r.Serial, locks[ledger.HashKey(binaryKey)].Ticket)
	case "tally":
		followers, err := l.Followers(ctx, "clicks-0")
		require.NoError(t, err)
		assert.Equal(t, 26, followers, "of 28, two are finished")
	case "blocks":
		blocks, err := l.ActiveBlocks(ctx)
		require.NoError(t, err)
		assertWhole(t, stored, blocks[r.SK])
	case "once":
		run, err := l.Once(ctx, rest)
		require.NoError(t, err)
		assertWhole(t, stored, run)
	case "equal":
		next, err := l.NumberEqual(ctx, map[string]ledger.Arrivals{rest: {New: 1}}, time.Now(), 0)
		require.NoError(t, err)
		assert.Equal(t, r.Serial+1, next[rest])
	case "brake":
		brake, err := l.Brake(ctx)
		require.NoError(t, err)
		assertWhole(t, stored, brake, "outages") // which TestOutagesGoOn checks
	case "status":
		if r.SK == "upgrade the siding command" {
			assert.NotContains(t, records, r.SK, "this row only stops the first release's CLI")
		} else {
			assertWhole(t, stored, map[string]any{"claim": records[r.SK].Claim, "log": records[r.SK].Log})
		}
	case "outcomes":
		id, _, _ := strings.Cut(r.SK, "#")
		outcome, _ := records[id].Outcome(1)
		assertWhole(t, stored, outcome)
	case "pauses":
		log, err := l.Pauses(ctx)
		require.NoError(t, err)
		assertWhole(t, stored, map[string]any{"log": log})
	case "places":
		// The former index only named objects, which the summaries now do.
	default:
		t.Errorf("nothing reads the row %s", r.PK)
	}
}

func FuzzOpenEnvelope(f *testing.F) {
	stage, _ := restore(f, v1, &plan.Plan{})
	spills := handoff.Spills{Store: stage.Bucket, Consumer: "sqs"}
	for _, line := range append(lines(f, v1, "retry-queue.jsonl"), queuedAs(f, "envelope")[0]) {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, body string) {
		envelope, err := spills.OpenEnvelope(t.Context(), body)
		if err != nil {
			return
		}
		// Whatever opens can be sent on, and opens again as the same.
		document, err := json.Marshal(struct {
			handoff.Envelope
			Version int `json:"version"`
		}{envelope, 2})
		require.NoError(t, err)
		again, err := spills.OpenEnvelope(t.Context(), string(document))
		require.NoError(t, err)
		assert.Equal(t, []any{envelope.Message.ID, envelope.Message.Body, envelope.Message.Key, envelope.KeyLock},
			[]any{again.Message.ID, again.Message.Body, again.Message.Key, again.KeyLock})
	})
}
