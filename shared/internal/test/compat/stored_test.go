// Package compat checks that this release opens, whole, what each earlier format
// version stored. Never change a sample: a new version gets a new folder.
package compat

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"os"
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
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

var v1 = os.DirFS("testdata/v1")

func lines(t testing.TB, name string) []string {
	t.Helper()
	return linesOf(t, v1, name)
}

func linesOf(t testing.TB, samples fs.FS, name string) []string {
	t.Helper()
	data, err := fs.ReadFile(samples, name)
	require.NoError(t, err)
	return slices.Collect(strings.Lines(string(data)))
}

type row struct {
	PK, SK string
	Data   json.RawMessage
	Serial int64
}

// restore returns a stage whose bucket and ledger hold the version 1 samples.
func restore(t testing.TB) (*memstack.Stage, []row) {
	t.Helper()
	return restoreTo(t, memstack.NewStage(&plan.Plan{}, memstack.Options{Output: io.Discard}))
}

func restoreTo(t testing.TB, stage *memstack.Stage) (*memstack.Stage, []row) {
	t.Helper()
	ctx := context.Background()
	require.NoError(t, fs.WalkDir(v1, "bucket", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(v1, path)
		require.NoError(t, err)
		return stage.Bucket.Put(ctx, strings.TrimPrefix(path, "bucket/"), data)
	}))
	return stage, putRows(t, stage, lines(t, "ledger.jsonl"))
}

func putRows(t testing.TB, stage *memstack.Stage, lines []string) (rows []row) {
	t.Helper()
	for _, line := range lines {
		var r row
		require.NoError(t, json.Unmarshal([]byte(line), &r))
		require.NoError(t, stage.Deps.Table.Put(context.Background(), []ledger.Row{{Key: ledger.Key{Partition: r.PK, Sort: r.SK}, Data: string(r.Data), Serial: r.Serial}}))
		rows = append(rows, r)
	}
	return rows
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
	stage, _ := restore(t)
	objects := stage.Bucket.Objects(settings.LettersPrefix)
	require.Len(t, objects, 5)
	for key, data := range objects {
		unzipped, err := gzip.NewReader(bytes.NewReader(data))
		require.NoError(t, err)
		text, err := io.ReadAll(unzipped)
		require.NoError(t, err)
		stored := slices.Collect(strings.Lines(string(text)))
		for l, err := range archive.Decode(key, data) {
			require.NoError(t, err)
			assertWhole(t, stored[0], l)
			stored = stored[1:]
		}
		assert.Empty(t, stored)
	}
}

func TestLettersInADLQ(t *testing.T) {
	bodies := map[string]string{}
	for _, line := range lines(t, "dlq.jsonl") {
		var head struct{ Consumer string }
		require.NoError(t, json.Unmarshal([]byte(line), &head))
		l, err := handoff.Spills{Consumer: head.Consumer}.OpenLetter(t.Context(), line)
		require.NoError(t, err)
		assertWhole(t, line, l)
		assert.Equal(t, letter.Exhausted, l.Reason)
		bodies[l.Consumer] += l.Message.Body
	}
	assert.Equal(t, "\x00\xff", bodies["kafka"])
	assert.Equal(t, "{\"order_id\":\"o-1002\"}\r\n", bodies["sqs"])
}

func TestEnvelopes(t *testing.T) {
	stage, _ := restore(t)
	spills := 0
	for _, line := range lines(t, "retry-queue.jsonl") {
		envelope, err := handoff.Spills{Store: stage.Bucket, Consumer: "sqs"}.OpenEnvelope(t.Context(), line)
		require.NoError(t, err)
		if !strings.Contains(line, `"spill":`) {
			assertWhole(t, line, envelope)
			continue
		}
		spills++
		assertWhole(t, line, envelope, "spill", "message")
		assert.Equal(t, "a body that stands for one of over a megabyte", envelope.Message.Body)
	}
	assert.Equal(t, 1, spills)
}

func TestLedgerRows(t *testing.T) {
	stage, rows := restore(t)
	ctx, kinds := t.Context(), map[string]bool{}
	for _, r := range rows {
		parts := append(strings.SplitN(r.PK, "#", 3), "")
		consumerLedger, kind, rest := ledger.Ledger{Table: stage.Deps.Table, Consumer: parts[0]}, parts[1], parts[2]
		records, err := consumerLedger.AllRecords(ctx)
		require.NoError(t, err)
		kinds[kind] = true
		switch kind {
		case "delivery":
			found, err := consumerLedger.Deliveries(ctx, []string{rest})
			require.NoError(t, err)
			assertWhole(t, string(r.Data), found[rest])
		case "markers":
			found, err := consumerLedger.Markers(ctx, []string{r.SK})
			require.NoError(t, err)
			assertWhole(t, string(r.Data), found[r.SK])
		case "holds":
			locks, err := consumerLedger.LockedKeys(ctx, rest, []string{"k\xe9"})
			require.NoError(t, err)
			assert.Equal(t, r.Serial, locks[ledger.HashKey("k\xe9")].Ticket)
		case "status":
			assertWhole(t, string(r.Data), map[string]any{"claim": records[r.SK].Claim, "log": records[r.SK].Log})
			status, _ := records[r.SK].StatusOf(ledger.Failure{}, time.Now())
			assert.Equal(t, ledger.StatusResolved, status)
		case "outcomes":
			id, _, _ := strings.Cut(r.SK, "#")
			outcome, _ := records[id].Outcome(1)
			assertWhole(t, string(r.Data), outcome)
		case "pauses":
			log, err := consumerLedger.Pauses(ctx)
			require.NoError(t, err)
			assertWhole(t, string(r.Data), map[string]any{"log": log})
		case "places":
			// The former index only named objects, which the summaries now do.
		default:
			t.Errorf("nothing reads the row %s", r.PK)
		}
	}
	assert.Len(t, kinds, 7)
}

func FuzzOpenEnvelope(f *testing.F) {
	stage, _ := restore(f)
	spills := handoff.Spills{Store: stage.Bucket, Consumer: "sqs"}
	for _, line := range lines(f, "retry-queue.jsonl") {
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
		}{envelope, 1})
		require.NoError(t, err)
		again, err := spills.OpenEnvelope(t.Context(), string(document))
		require.NoError(t, err)
		assert.Equal(t, []any{envelope.Message.ID, envelope.Message.Body, envelope.Message.Key, envelope.KeyLock},
			[]any{again.Message.ID, again.Message.Body, again.Message.Key, again.KeyLock})
	})
}
