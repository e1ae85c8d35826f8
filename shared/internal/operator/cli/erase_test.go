package cli

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	dbtypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/adopt"
	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/internal/summary"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/message"
)

const address = "ann@example.com"

// erasable is a stack with a versioned bucket.
type erasable struct {
	shop
	stage  *ops.Stage
	bucket blobstore.S3
	table  ledger.DynamoDB
}

// openErasable runs the consumer orders, with those lines of stage file.
func openErasable(t *testing.T, own string) erasable {
	s := openShops(t, map[string]string{"orders": own}).as(t, "orders")
	stage, err := ops.Open(t.Context(), ops.Target{Stage: ops.LocalStage, Endpoint: s.stack.Endpoint()})
	require.NoError(t, err)
	e := erasable{
		s, stage, blobstore.S3{API: s3.NewFromConfig(s.stack.Config()), Bucket: stage.Bucket},
		ledger.DynamoDB{API: dynamodb.NewFromConfig(s.stack.Config()), Name: stage.Table},
	}
	_, err = e.bucket.API.PutBucketVersioning(t.Context(), &s3.PutBucketVersioningInput{
		Bucket: &stage.Bucket, VersioningConfiguration: &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled},
	})
	require.NoError(t, err)
	return e
}

func (e erasable) in(t *testing.T) erasable {
	e.shop = e.as(t, e.name)
	return e
}

var seededAt = time.Now().UTC().Truncate(time.Hour)

func seeded(consumer, id, body, failure string) letter.Letter {
	l := letter.New(consumer, message.Message{ID: id, Body: body}, letter.Rejected, letter.Failure{Error: failure}, seededAt)
	l.History = []letter.Run{{Attempt: 1, StartedAt: seededAt, RequestID: "request", Failure: l.Failure}}
	return l
}

// store archives letters in one object, with the index rows that earlier releases wrote.
func (e erasable) store(letters ...letter.Letter) string {
	var object archive.Object
	var index []ledger.Row
	for _, l := range letters {
		require.NoError(e.t, object.Add(l))
		index = append(index, ledger.Row{Key: ledger.Key{Partition: l.Consumer + "#0#places", Sort: l.ID + " 52c8f6f8"}, Data: `{"version":1}`})
	}
	key, data, err := object.Close()
	require.NoError(e.t, err)
	require.NoError(e.t, e.table.Put(e.t.Context(), index))
	require.NoError(e.t, e.bucket.Put(e.t.Context(), key, data))
	return key
}

// seed leaves a trace in every place. What must go has "gone-" or the address in it, and only the
// first letter and one in a deleted object can be found by their bodies.
func (e erasable) seed() {
	t, ctx, l := e.t, e.t.Context(), ledger.Ledger{Table: e.table, Consumer: "orders"}
	first := seeded("orders", "gone-first", address, "no street called gone-lane")
	first.Cause = "gone-cause"
	again, edited, notice := first, seeded("orders", "gone-edited", "{}", "no"), seeded("audit", "gone-notice", "{}", "no")
	again.Replay, edited.Message.Origin.CopyOf = 1, first.ID
	notice.Message.Origin.DeadLetter = message.DeadLetter{Consumer: "orders", ID: edited.ID}
	e.store(seeded("orders", "kept-1", "one", "no"), first, seeded("orders", "kept-2", "two", "no"))
	e.store(again, edited)
	e.store(notice)
	require.NoError(t, e.bucket.Delete(ctx, e.store(seeded("orders", "gone-expired", address, "no"))))
	spill, err := first.Message.MarshalJSON()
	require.NoError(t, err)
	require.NoError(t, e.bucket.Put(ctx, "spills/orders/1.json", spill))

	records, err := l.AllRecords(ctx)
	require.NoError(t, err)
	for id, action := range map[string]ledger.Action{
		first.ID: {Kind: ledger.ActionReplay, Replay: 2, Copy: "gone-handled"},
		"kept-2": {Kind: ledger.ActionDiscard, At: seededAt, Note: "like " + address},
	} {
		require.NoError(t, l.SaveRecord(ctx, id, new(records[id].With(action))))
	}
	require.NoError(t, l.SaveOutcome(ctx,
		ledger.Outcome{ID: first.ID, Replay: 1, Ending: ledger.DeadLettered, Cause: first.Cause},
		ledger.Outcome{ID: "gone-handled", Replay: 2, Ending: ledger.Handled}))
	require.NoError(t, l.SaveDeliveries(ctx, map[string]ledger.Delivery{
		first.ID:   {Receives: 1},
		"envelope": {Receives: 2, History: retry.History{Runs: first.History}},
		"retried":  {Receives: 1, History: retry.History{Runs: seeded("orders", "x", "", "mail to "+address).History}},
		"other":    {Receives: 1, History: retry.History{Runs: seeded("orders", "x", "", "kept error").History}},
	}, time.Now()))
	origin := message.Origin{Source: message.SQS, ARN: "gone-origin"}
	require.NoError(t, l.SaveSent(ctx, "MassTransit gone-framework-id", ledger.SentReplay{ID: first.ID, Replay: 1, At: seededAt, Origin: origin}))
	require.NoError(t, l.SaveSent(ctx, "MassTransit kept", ledger.SentReplay{ID: "kept-1", Replay: 1, At: seededAt}))
	brake, err := l.Brake(ctx)
	require.NoError(t, err)
	brake.Causes = map[string]ledger.Cause{first.CauseID: {Text: first.Cause, ID: first.CauseID}}
	_, err = l.SaveBrake(ctx, brake)
	require.NoError(t, err)
	notices, err := l.Notices(ctx)
	require.NoError(t, err)
	notices.Unsent = []ledger.Notice{{Cause: first.Cause, CauseID: first.CauseID, ClaimedUntil: time.Now().Add(time.Hour)}}
	require.NoError(t, l.SaveNotices(ctx, notices))
	require.NoError(t, summary.Store{Archive: archive.NewReader(e.bucket.API, e.bucket.Bucket), Table: e.table}.Maintain(ctx, time.Now()))
}

// everything returns all versions of all objects, inflated, and all rows.
func (e erasable) everything() string {
	var all strings.Builder
	versions, err := e.bucket.API.ListObjectVersions(e.t.Context(), &s3.ListObjectVersionsInput{Bucket: &e.bucket.Bucket})
	require.NoError(e.t, err)
	for _, v := range versions.Versions {
		_, data, err := e.bucket.Read(e.t.Context(), blobstore.Version{Key: *v.Key, ID: *v.VersionId})
		require.NoError(e.t, err)
		if start := bytes.Index(data, []byte("\x1f\x8b\x08")); start >= 0 {
			zip, err := gzip.NewReader(bytes.NewReader(data[start:]))
			require.NoError(e.t, err)
			zip.Multistream(false) // a summary goes on after its header
			data, err = io.ReadAll(zip)
			require.NoError(e.t, err)
		}
		fmt.Fprintf(&all, "%s %s\n", *v.Key, data)
	}
	rows, err := e.table.API.Scan(e.t.Context(), &dynamodb.ScanInput{TableName: &e.table.Name})
	require.NoError(e.t, err)
	require.Empty(e.t, rows.LastEvaluatedKey)
	for _, row := range rows.Items {
		for _, name := range []string{"pk", "sk", "data"} {
			fmt.Fprint(&all, row[name].(*dbtypes.AttributeValueMemberS).Value, " ")
		}
		all.WriteString("\n")
	}
	return all.String()
}

func (e erasable) requireErased() {
	e.t.Helper()
	all := e.everything()
	for line := range strings.Lines(all) {
		require.NotRegexp(e.t, "gone-|#erasing|"+address, line)
	}
	assert.Contains(e.t, all, "kept error")
	assert.Contains(e.t, all, "MassTransit kept")
	assert.Equal(e.t, "one", e.show("kept-1").Message.Body)
	second := e.show("kept-2")
	assert.Equal(e.t, "two", second.Message.Body)
	assert.Equal(e.t, ops.StatusDiscarded, second.Status)
}

// eraseVia runs erase through a proxy, which passes on the writes for which allow returns true.
func (e erasable) eraseVia(allow func(*http.Request) bool, filter ...string) result {
	stack := testtool.Forward(e.t, e.stack.Endpoint())
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		action := r.Header.Get("X-Amz-Target")
		isWrite := r.Method == http.MethodPut || r.Method == http.MethodDelete || (strings.HasSuffix(action, "Item") && !strings.Contains(action, "Get"))
		if isWrite && !allow(r) {
			w.WriteHeader(http.StatusBadRequest) // which the SDK does not try again
			return
		}
		stack.ServeHTTP(w, r)
	}))
	defer proxy.Close()
	return siding(e.t, "", append([]string{"erase", "--yes", "--note", "asked by " + address, "--endpoint", proxy.URL, "--contains", address}, filter...)...)
}

func (e erasable) erase() result { return e.eraseVia(func(*http.Request) bool { return true }) }

func isLetterWrite(r *http.Request) bool {
	return r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/letters/")
}

func TestErase(t *testing.T) {
	t.Parallel()
	stack := openErasable(t, "")

	t.Run("previews, asks and leaves no trace", func(t *testing.T) {
		e := stack.in(t)
		e.seed()
		assert.Contains(t, e.run("", "erase", "--contains", address, "--dry-run").done(t), "4 letters to erase")
		e.run("", "erase", "--contains", address).refused(t, exitUsage, "say why")
		e.run("", "erase", "--note", "x").refused(t, exitUsage, "say which letters")
		e.run("", "erase", "gone-first", "--note", "x").refused(t, exitUsage, "add --yes")
		e.run("", "erase", "nobody", "--note", "x", "--yes").refused(t, exitFailed, "no letter")
		assert.Contains(t, e.everything(), "gone-cause")
		assert.Equal(t, "erased 4\n", e.erase().done(t))
		e.requireErased()
		assert.Regexp(t, `#erasures .*"by":"arn:.*"note":"asked by \[erased\]","letters":4,"finished":true`, e.everything())
	})

	t.Run("cut short, and run again", func(t *testing.T) {
		e := stack.in(t)
		for allowed := int64(2); ; allowed += 5 { // a step takes several writes
			e.seed()
			var writes atomic.Int64
			r := e.eraseVia(func(*http.Request) bool { return writes.Add(1) <= allowed })
			if r.status == exitDone {
				require.Greater(t, allowed, int64(15))
				break
			}
			e.erase().done(t)
			e.requireErased()
		}
		e.requireErased()
	})

	t.Run("by id, cut short once the letter has gone", func(t *testing.T) {
		e := stack.in(t)
		e.seed()
		r := e.eraseVia(func(r *http.Request) bool { return !strings.Contains(r.URL.Path, "/spills/") }, "gone-first")
		require.Contains(t, r.stderr, "run it again")
		assert.Contains(t, e.run("", "erase", "gone-first", "--note", "x", "--yes").stderr, "finishes it too")
		assert.NotRegexp(t, "gone-(first|lane|cause|edited|notice|handled)", e.everything())
		assert.Contains(t, e.everything(), "gone-expired")
		e.erase().done(t)
	})

	t.Run("by id, and again once a replay has come back to an adopted DLQ", func(t *testing.T) {
		e := stack.in(t)
		dlq := adopt.Queue{Ledger: ledger.Ledger{Table: e.table, Consumer: "orders"}}
		e.store(seeded("orders", "sent-letter", "sent-body", "no"))
		origin := message.Origin{Source: message.SQS, SQS: `{"MessageGroupId":"sent-group"}`}
		require.NoError(t, dlq.Ledger.SaveSent(t.Context(), "sent-as", ledger.SentReplay{ID: "sent-letter", Replay: 1, At: seededAt, Origin: origin}))
		sent := ledger.ReplayRecord{Claim: ledger.Claim{Replay: 1, Sent: true, Until: ledger.NoOutcome}}.With(ledger.Action{Kind: ledger.ActionReplay, Replay: 1})
		require.NoError(t, dlq.Ledger.SaveRecord(t.Context(), "sent-letter", &sent))
		first := e.run("", "erase", "sent-letter", "--note", "x", "--yes")
		first.done(t)
		assert.Regexp(t, `may become letters again.*: 1\.`, first.stderr)
		assert.NotRegexp(t, "sent-(body|group)", e.everything())

		back, err := dlq.Letters(t.Context(), []sqsio.Record{{MessageID: "sent-as", Body: "sent-body"}}, seededAt)
		require.NoError(t, err)
		assert.Equal(t, message.SQS, back[0].Message.Origin.Source)
		e.store(back...)
		e.run("", "erase", "sent-letter", "--note", "x", "--yes").done(t)
		assert.NotRegexp(t, "sent-body|#sent ", strings.ReplaceAll(e.everything(), "#sent MassTransit kept", ""))
	})

	t.Run("counts a text outside the body that JSON escapes", func(t *testing.T) {
		e := stack.in(t)
		e.store(seeded("orders", "escaped", "{}", `no user CORP\ann`))
		r := e.run("", "erase", "--contains", `CORP\ann`, "--dry-run")
		assert.Regexp(t, `outside their body.*: 1\.`, r.stdout+r.stderr)
	})

	t.Run("twice at once", func(t *testing.T) {
		e := stack.in(t)
		e.seed()
		var runs sync.WaitGroup
		for range 2 {
			runs.Go(func() {
				r := e.erase()
				assert.Equal(t, exitDone, r.status, r.stderr)
			})
		}
		runs.Wait()
		e.requireErased()
	})

	t.Run("does not bring back what another run erased from the same object", func(t *testing.T) {
		e := stack.in(t)
		e.store(seeded("orders", "gone-a", address, "no"), seeded("orders", "gone-b", "bob", "no"), seeded("orders", "kept-3", "three", "no"))
		other := sync.OnceValue(func() result { return e.run("", "erase", "--contains", "bob", "--note", "x", "--yes") })
		// The other run would finish this one's journal, so the test hides that from it.
		e.eraseVia(func(r *http.Request) bool {
			if isLetterWrite(r) {
				journal, err := e.table.ReadJournal(t.Context())
				assert.NoError(t, err)
				assert.NoError(t, e.table.DeleteJournal(t.Context(), journal))
				assert.Equal(t, "erased 1\n", other().stdout)
			}
			return true
		}).done(t)
		e.requireErased()
		assert.Equal(t, "three", e.show("kept-3").Message.Body)
	})

	t.Run("beside the archiver", func(t *testing.T) {
		e := stack.in(t)
		e.seed()
		late := sync.OnceFunc(func() {
			e.store(seeded("orders", "gone-first", address, "late"), seeded("orders", "kept-4", "four", "no"))
		})
		e.eraseVia(func(r *http.Request) bool {
			if r.URL.Query().Has("versionId") {
				late()
			}
			return true
		}).done(t)
		e.requireErased()
		assert.Equal(t, "four", e.show("kept-4").Message.Body)
	})

	t.Run("beside a replay, which sends no letter in another's place", func(t *testing.T) {
		e := stack.in(t)
		e.store(seeded("orders", "gone-c", address, "no"), seeded("orders", "r1", `{"n":1}`, "no"), seeded("orders", "r2", `{"n":2}`, "no"))
		e.fix()
		others, _, err := e.stage.PlanReplay(t.Context(), ops.Filter{IDs: []string{"r1", "r2"}})
		require.NoError(t, err)
		erased, _, err := e.stage.PlanReplay(t.Context(), ops.Filter{IDs: []string{"gone-c"}})
		require.NoError(t, err)
		e.erase().done(t)
		final, err := erased.Run(t.Context(), replay.Options{Rate: 1000})
		require.NoError(t, err)
		assert.Equal(t, "sent 0, succeeded 0, failed again 0, pending 0, erased meanwhile 1", describeProgress(final))
		_, err = others.Run(t.Context(), replay.Options{Rate: 1000, Wait: true})
		require.NoError(t, err)
		require.Len(t, e.handled(), 2)
		for _, h := range e.handled() {
			assert.Equal(t, fmt.Sprint("r", h.N), h.Message.ID)
		}
		e.requireErased()
	})

	t.Run("during a replay that has already read the letters", func(t *testing.T) {
		e := stack.in(t)
		e.fix()
		var trial []letter.Letter
		for i := range 10 {
			trial = append(trial, seeded("orders", fmt.Sprint("a", i), `{"n":3}`, "busy"))
		}
		e.store(append(trial, seeded("orders", "gone-d", address, "busy"))...)
		e.store(seeded("orders", "gone-e", address, "busy"))
		plan, _, err := e.stage.PlanReplay(t.Context(), ops.Filter{Cause: "busy"})
		require.NoError(t, err)
		erase := sync.OnceFunc(func() { e.erase().done(t) })
		final, err := plan.Run(t.Context(), replay.Options{Rate: 1000, Wait: true, Progress: func(replay.Progress) { erase() }})
		require.NoError(t, err)
		assert.Equal(t, []int{10, 10, 2}, []int{final.Sent, final.Succeeded, final.Erased})
		e.requireErased()
	})

	t.Run("waits for a replay that has claimed the letter", func(t *testing.T) {
		e := stack.in(t)
		e.store(seeded("orders", "gone-f", address, "no"))
		var record ledger.ReplayRecord
		lease := sync.OnceFunc(func() {
			record.Claim = ledger.Claim{Replay: 1, Run: "other", Until: time.Now().Add(time.Second)}
			assert.NoError(t, ledger.Ledger{Table: e.table, Consumer: "orders"}.SaveRecord(t.Context(), "gone-f", &record))
		})
		e.eraseVia(func(*http.Request) bool {
			lease()
			return true
		}).done(t)
		assert.False(t, time.Now().Before(record.Claim.Until))
		e.requireErased()
	})

	t.Run("reports a letter that is archived after the selection", func(t *testing.T) {
		e := stack.in(t)
		e.store(seeded("orders", "gone-g", address, "no"))
		// The letter leaves the DLQ just before that is counted.
		late := sync.OnceFunc(func() { e.store(seeded("orders", "gone-late", address, "no")) })
		e.stack.SetHook(func(c local.Call) error {
			if c.Action == "sqs:GetQueueAttributes" && strings.HasSuffix(c.Resource, "-dlq") {
				late()
			}
			return nil
		})
		r := e.erase()
		e.stack.SetHook(nil)
		assert.Equal(t, exitFailed, r.status)
		assert.Contains(t, r.stderr, "archived after the selection, which another run will erase: 1.")
		assert.Equal(t, "erased 1\n", e.erase().done(t))
		e.requireErased()
	})

	t.Run("reports a replay in the retry queue, and a second run erases its outcome", func(t *testing.T) {
		e, l := stack.in(t), ledger.Ledger{Table: stack.table, Consumer: "orders"}
		e.store(seeded("orders", "gone-h", address, "no"))
		sent := ledger.ReplayRecord{Claim: ledger.Claim{Replay: 1, Sent: true, Until: time.Now().Add(time.Hour)}}
		require.NoError(t, l.SaveRecord(t.Context(), "gone-h", &sent))
		r := e.erase()
		assert.Equal(t, exitFailed, r.status)
		assert.Contains(t, r.stderr, "in the retry queue, so run this again once they have ended: 1.")
		require.NoError(t, l.SaveOutcome(t.Context(), ledger.Outcome{ID: "gone-h", Replay: 1, Ending: ledger.Handled}))
		e.erase().done(t)
		e.requireErased()
	})

	t.Run("says what it could not reach", func(t *testing.T) {
		e, ctx := stack.in(t), t.Context()
		l := ledger.Ledger{Table: e.table, Consumer: "orders"}
		e.store(seeded("orders", "blocker", address, "no"), seeded("orders", "quoting", "{}", "mail to "+address))
		_, err := l.SaveBlock(ctx, "hash", ledger.Block{Epoch: "e", Key: address, Letter: "blocker", Tail: 1}, time.Now())
		require.NoError(t, err)
		waiting := `{"id":"waiting","body":"` + address + `"}`
		for key, data := range map[string]string{
			"parked/orders/hash/e-000000000000.json": `{"version":1,"envelopes":[{"message":` + waiting + `}]}`,
			"spills/orders/2.json":                   waiting,
			"letters/consumer=orders/bad":            "not gzip",
		} {
			require.NoError(t, e.bucket.Put(ctx, key, []byte(data)))
		}
		r := e.erase()
		assert.Equal(t, exitFailed, r.status)
		assert.Equal(t, "erased 1\n", r.stdout)
		for _, says := range []string{
			"would run: 1.", "outside their body", "spills/orders/2.json matches", "with --parked: 1.", "until it is released: 1.", "Never reached: logs", "consumer=orders/bad",
		} {
			assert.Contains(t, r.stderr, says)
		}
		blocks, err := l.ActiveBlocks(ctx)
		require.NoError(t, err)
		assert.Equal(t, "blocker", blocks["hash"].Letter)
	})
}
