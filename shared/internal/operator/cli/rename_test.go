package cli

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/blobstore"
	fakekafka "github.com/siding-dlq/siding/shared/internal/emulate/kafka"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// This takes the steps in docs/guides/changing.md. A second stack on the same broker, with the first one's
// letters, stands for the deploy.
func TestAKafkaRenameSkipsNoRecordAndKeepsTheLetters(t *testing.T) {
	t.Parallel()
	const failed, before, during = 6, 110, 500
	broker, err := fakekafka.Embedded()
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	root := t.TempDir()
	stage := func(name, own, kafka string) string {
		return fmt.Sprintf(`consumers: {%s: {handler: ./shared/internal/operator/cli/testdata/shop, environment: {FOLDER: %q}, %s
  kafka: {topic: orders, brokers: ['localhost:9092'], auth: none, %s}}}`, name, filepath.Join(root, name), own, kafka)
	}
	synth := func(text string) (*plan.Plan, error) {
		p, err := plan.Parse(ops.LocalStage, "local.yaml", []byte(text))
		require.NoError(t, err)
		record, err := p.CheckChanges(filepath.Join(root, "local.yaml"))
		if err != nil {
			return nil, err
		}
		return p, record.Save()
	}
	deploy := func(name, text string) shop {
		p, err := synth(text)
		require.NoError(t, err)
		stack, err := local.Start(t.Context(), local.Options{Plan: p, Dir: testtool.Root(t), KafkaBrokers: broker.ListenAddrs(), Progress: t.Output()})
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, stack.Close()) })
		return shop{t, stack, name, root}
	}
	for _, name := range []string{"old", "new"} {
		require.NoError(t, os.Mkdir(filepath.Join(root, name), 0o700))
	}
	old := deploy("old", stage("old", "", "start: latest"))
	send := func(from, count int) {
		var lines strings.Builder
		for n := range count {
			fmt.Fprintf(&lines, "{\"n\":%d}\n", from+n)
		}
		old.run(lines.String(), "send", "old", "--lines").done(t)
	}
	send(0, failed)
	old.awaitLetters(failed)
	old.fix()
	send(failed, before)
	old.await("the first records are handled", func() bool { return len(old.handled()) == before })

	_, err = synth(stage("new", "", "start: latest"))
	require.ErrorContains(t, err, "`kafka.group_id: siding-local-old` and `formerly: [old]`")
	renamed := stage("new", "formerly: [old],", "group_id: siding-local-old, start: "+time.Now().UTC().Format(time.RFC3339))
	_, err = synth(renamed)
	var refusal *plan.ChangeError
	require.ErrorAs(t, err, &refusal)

	mappings := old.stack.Mappings().Of("siding-local-old")
	mappings[len(mappings)-1].Disable("deleted") // the topic's is made last
	old.await("the old consumer is idle", func() bool {
		status := jsonLines[ops.ConsumerStatus](t, old.run("", "status", "--json").done(t))[0]
		return status.Backlog+status.Retrying+status.DLQ == 0
	})
	send(failed+before, during)
	next := shop{t: t, name: "new", root: root}
	next.fix()
	next = deploy("new", "steps_taken: "+refusal.Code+"\n"+renamed)
	copyLetters(t, old.stack, next.stack)
	distinct := func() int {
		seen := map[int]bool{}
		for _, h := range append(old.handled(), next.handled()...) {
			seen[h.N] = true
		}
		return len(seen)
	}
	next.await("no record is skipped", func() bool { return distinct() == before+during })
	assert.Len(t, old.handled(), before)
	assert.Len(t, next.handled(), during)

	// One letter fails again and becomes the new consumer's. Then the rest succeed.
	former := next.as(t, "old")
	require.NoError(t, os.Remove(filepath.Join(root, "new", "fixed")))
	again := former.list()[0].ID
	assert.Equal(t, exitFailed, former.letters("replay", again, "--yes").status)
	assert.Equal(t, "replayed to new, where it failed again and is a letter", former.show(again).StatusDetail)
	assert.Equal(t, again, next.awaitLetters(1)[0].ID)
	next.fix()
	assert.Contains(t, next.run("", "replay", "--all", "--dry-run").done(t), fmt.Sprint(failed, " letters to replay"))
	next.run("", "replay", "--all", "--yes").done(t)
	assert.Equal(t, failed+before+during, distinct())
	assert.Len(t, next.handled(), during+failed)
	assert.Empty(t, next.run("", "ls", "--json", "--status", "open").done(t))
}

func copyLetters(t *testing.T, from, to *local.Stack) {
	bucket := settings.ResourceName(ops.LocalStage, "archive")
	source, target := blobstore.S3{API: s3.NewFromConfig(from.Config()), Bucket: bucket}, s3.NewFromConfig(to.Config())
	list, err := s3.NewFromConfig(from.Config()).ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: new(settings.LettersPrefix)})
	require.NoError(t, err)
	for _, object := range list.Contents {
		data, err := source.Get(t.Context(), *object.Key)
		require.NoError(t, err)
		_, err = target.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &bucket, Key: object.Key, Body: strings.NewReader(string(data))})
		require.NoError(t, err)
	}
}

// The killed replay sent the old letter, which failed again under the new name. It did not get to discard the old letter.
func TestOneReplayFinishesAKilledReplayOfARenamedConsumer(t *testing.T) {
	t.Parallel()
	for _, former := range []string{"a-former", "z-former"} { // either letter may be read first
		t.Run(former, func(t *testing.T) {
			t.Parallel()
			s, now, ctx := plantScripted(t, "renamed-from-"+former, nil), time.Now().UTC(), t.Context()
			s.consumer.Formerly = []string{former}
			s.parameter(settings.ConsumerParameter(s.name, s.name), s.consumer)
			m, failure, l := message.Message{ID: "m1", Body: "{}"}, letter.NewFailure("boom", "", ""), s.ledger()
			again := letter.New(s.name, m, letter.Rejected, failure, now)
			again.Replay = 1
			s.archive(letter.New(former, m, letter.Rejected, failure, now.Add(-time.Hour)))
			s.archive(again)
			record := ledger.ReplayRecord{Claim: ledger.Claim{Replay: 1, Sent: true}}.With(ledger.Action{Kind: ledger.ActionReplay, Replay: 1})
			require.NoError(t, l.SaveRecord(ctx, m.ID, &record))
			require.NoError(t, l.SaveOutcome(ctx, ledger.Outcome{ID: m.ID, Replay: 1, Ending: ledger.DeadLettered, At: now}))

			// The consumer, now fixed, handles what is sent.
			proxy := testtool.Forward(t, s.url)
			s.url = testtool.Serve(t, func(w http.ResponseWriter, r *http.Request) {
				if strings.Contains(r.Header.Get("X-Amz-Target"), "SendMessage") {
					assert.NoError(t, l.SaveOutcome(ctx, ledger.Outcome{ID: m.ID, Replay: 2, Ending: ledger.Handled, At: time.Now()}))
				}
				proxy.ServeHTTP(w, r)
			})
			final := jsonLines[replay.Progress](t, s.run("replay", "--all", "--yes", "--json").done(t))[0]
			assert.Equal(t, []int{1, 1}, []int{final.Sent, final.Succeeded})
			assert.Empty(t, s.run("ls", "--json", "--status", "open").done(t))
		})
	}
}
