package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// planted is a stage of a test's own in the shared stack. It has an archive and
// a manifest, and nothing that moves.
type planted struct {
	t    *testing.T
	name string
	cfg  aws.Config
}

func plantStage(t *testing.T, name string) planted {
	t.Helper()
	p := planted{t, name, local.Config(endpoint, local.Region)}
	_, err := s3.NewFromConfig(p.cfg).CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &name})
	require.NoError(t, err)
	// The table is shared, so a test that writes to it needs consumers of its own.
	stack, err := ops.Open(t.Context(), ops.Target{Stage: ops.LocalStage})
	require.NoError(t, err)
	p.parameter(settings.StageParameter(name), settings.Stage{Name: name, Bucket: name, Table: stack.Table})
	return p
}

func (p planted) parameter(name string, value any) {
	text, err := json.Marshal(value)
	require.NoError(p.t, err)
	in := &ssm.PutParameterInput{Name: &name, Value: aws.String(string(text)), Type: "String", Overwrite: aws.Bool(true)}
	_, err = ssm.NewFromConfig(p.cfg).PutParameter(p.t.Context(), in)
	require.NoError(p.t, err)
}

func (p planted) object(key string, data []byte) {
	_, err := s3.NewFromConfig(p.cfg).PutObject(p.t.Context(), &s3.PutObjectInput{Bucket: &p.name, Key: &key, Body: bytes.NewReader(data)})
	require.NoError(p.t, err)
}

// archive stores letters of one consumer and day as one object.
func (p planted) archive(letters ...letter.Letter) {
	var object archive.Object
	for _, l := range letters {
		require.NoError(p.t, object.Add(l))
	}
	key, data, err := object.Close()
	require.NoError(p.t, err)
	p.object(key, data)
}

func (p planted) queue(name string, messages int) settings.Queue {
	client := sqs.NewFromConfig(p.cfg)
	q, err := client.CreateQueue(p.t.Context(), &sqs.CreateQueueInput{QueueName: aws.String(p.name + name)})
	require.NoError(p.t, err)
	p.t.Cleanup(func() {
		_, err := client.DeleteQueue(context.Background(), &sqs.DeleteQueueInput{QueueUrl: q.QueueUrl})
		assert.NoError(p.t, err)
	})
	for range messages {
		_, err := client.SendMessage(p.t.Context(), &sqs.SendMessageInput{QueueUrl: q.QueueUrl, MessageBody: aws.String("x")})
		require.NoError(p.t, err)
	}
	return settings.Queue{URL: *q.QueueUrl, ARN: "arn:aws:sqs:us-east-1:000000000000:" + p.name + name}
}

func (p planted) run(args ...string) result {
	return siding(p.t, "", append(args, "--stage", p.name)...)
}

func (p planted) ids(filter ...string) (ids []string) {
	for _, s := range jsonLines[ops.Summary](p.t, p.run(append([]string{"ls", "--json"}, filter...)...).done(p.t)) {
		ids = append(ids, s.ID)
	}
	return ids
}

func newLetter(consumer, id string, reason letter.Reason, text string, afterNoon time.Duration) letter.Letter {
	m := message.Message{ID: id, Body: "body of " + id, Key: "key-" + id}
	return letter.New(consumer, m, reason, letter.NewFailure(text, "", ""), noon.Add(afterNoon))
}

func TestLsFilters(t *testing.T) {
	t.Parallel()
	p := plantStage(t, "filters")
	declined := newLetter("pay", "a", letter.Rejected, "Card 4242 declined", 0)
	declined.Attempts = 1
	p.archive(declined, newLetter("pay", "b", letter.Exhausted, "Card 1111 declined", time.Hour))
	p.archive(newLetter("ship", "c", letter.Timeout, "no answer", 48*time.Hour))

	for filter, want := range map[string]string{
		"":                                "c b a",
		"--consumer pay":                  "b a",
		"--reason timeout,REJECTED":       "c a",
		"--cause " + declined.CauseID:     "b a",
		"--cause card":                    "b a",
		"--cause 4242":                    "a",
		"--since 2026-03-01T13:00:00Z":    "c b",
		"--until 2026-03-01T13:00:00Z":    "a",
		"--key key-b":                     "b",
		"--key key":                       "",
		"--status open --consumer ship":   "c",
		"--status resolved":               "",
		"--consumer pay --reason timeout": "",
	} {
		assert.Equal(t, want, strings.Join(p.ids(strings.Fields(filter)...), " "), filter)
	}
	assert.JSONEq(t, `{"id":"a","consumer":"pay","reason":"rejected","error":"Card 4242 declined","error_type":"",
		"cause":"Card * declined","cause_id":"`+declined.CauseID+`","attempts":1,"replay":0,"key":"key-a","status":"open",
		"failed_at":"2026-03-01T12:00:00Z"}`, p.run("ls", "--json", "--key", "key-a").done(t))
	assert.Regexp(t, `^ID +CONSUMER .*\nc +ship .* timeout +0 +open +key-c +no answer\n$`, p.run("ls", "--consumer", "ship").done(t))
	p.run("ls", "--key", "none").refused(t, exitDone, "No letters match.")
}

func TestLsFindsTwelveInTenThousand(t *testing.T) {
	t.Parallel()
	p := plantStage(t, "search")
	var letters []letter.Letter
	var want []string
	for i := range 10000 {
		l := newLetter("pay", fmt.Sprint(i), letter.Exhausted, "failed", -time.Duration(i)*time.Second)
		if i%900 == 0 {
			l.Message.Body, want = `{"customer":"c-77"}`, append(want, l.ID)
		}
		letters = append(letters, l)
	}
	p.archive(letters[:6000]...)
	p.archive(letters[5000:]...)
	require.Len(t, want, 12)
	assert.Equal(t, want, p.ids("--contains", `"c-77"`))
	assert.Equal(t, want, p.ids("--where", `customer == "c-77"`, "--status", "open"))
}

func TestAMessageIsShownOnceWithItsLatestFailure(t *testing.T) {
	t.Parallel()
	p := plantStage(t, "latest")
	first := newLetter("pay", "replayed", letter.Timeout, "first", 0)
	again := newLetter("pay", "replayed", letter.Rejected, "again", 48*time.Hour)
	again.Replay = 1
	p.archive(first, newLetter("pay", "moved", letter.Crashed, "known", 0))
	p.archive(first, newLetter("pay", "moved", letter.Redriven, "unknown", time.Hour))
	p.archive(again)

	assert.Equal(t, []string{"replayed", "moved"}, p.ids())
	assert.Empty(t, p.ids("--reason", "timeout,redriven"))
	assert.Equal(t, []string{"moved"}, p.ids("--until", "2026-03-02T00:00Z"))
	assert.Contains(t, p.run("show", "rep").done(t), "Error\n  again\n")
	assert.Contains(t, p.run("show", "mov").done(t), "Error\n  known\n")
}

func TestShowTakesAnUnambiguousPrefix(t *testing.T) {
	t.Parallel()
	p := plantStage(t, "prefixes")
	p.archive(newLetter("pay", "abc1", letter.Rejected, "", 0), newLetter("pay", "abc", letter.Rejected, "", 0), newLetter("pay", "twin", letter.Rejected, "", 0))
	p.archive(newLetter("ship", "twin", letter.Rejected, "", 0))

	assert.Equal(t, "body of abc", p.run("show", "abc", "--body").done(t), "a whole id beats a longer one")
	p.run("show", "ab").refused(t, exitFailed, `"abc1" of pay, "abc" of pay`)
	p.run("show", "twin").refused(t, exitFailed, "--consumer")
	assert.Regexp(t, `Consumer +ship`, p.run("show", "tw", "--consumer", "ship").done(t))
}

func TestLettersCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	const hostile = "x\x1b[2J\u009b31m\r\x07\x7f\u202e\U000e0001\nID  forged"
	p := plantStage(t, "escapes")
	l := newLetter("pay", "id"+hostile, letter.Rejected, hostile, 0)
	l.Stack, l.ErrorType = hostile, hostile
	l.History = []letter.Run{{Attempt: 1, Failure: l.Failure}}
	l.Message.Body, l.Message.Key = hostile+"\x9b\xff", hostile
	l.Message.Attributes = message.Attributes{{Name: hostile, Type: hostile, Value: hostile + "\x9b"}}
	p.archive(l)

	for _, command := range []string{"ls", "ls --json", "show id", "show id --json", "groups", "groups --json", "export --json", "discard id --dry-run"} {
		out := p.run(strings.Fields(command)...).done(t)
		assert.Regexp(t, `^[ -~\n…]+$`, out, command)
		assert.NotContains(t, out, "\nID  forged", command)
	}
	assert.Equal(t, l, jsonLines[ops.Letter](t, p.run("show", "id", "--json").done(t))[0].Letter)
	assert.Equal(t, l.Message.Body, p.run("show", "id", "--body").done(t))
}

func TestADamagedObjectIsNamedAndTheRestIsRead(t *testing.T) {
	t.Parallel()
	p := plantStage(t, "damaged")
	p.object("letters/consumer=pay/date=2026-03-01/0.jsonl.gz", []byte("not gzip"))
	p.archive(newLetter("pay", "whole", letter.Rejected, "", 0))
	for _, command := range []string{"ls", "ls --json", "show whole", "groups", "export"} {
		r := p.run(strings.Fields(command)...)
		assert.Equal(t, exitFailed, r.status)
		assert.Contains(t, r.stdout, "whole")
		assert.Contains(t, r.stderr, "date=2026-03-01/0.jsonl.gz")
	}
}

func TestStatusCountsEachPlace(t *testing.T) {
	t.Parallel()
	p := plantStage(t, "counts")
	queues := settings.Queues{Source: p.queue("source", 5), Retry: p.queue("retry", 2), DLQ: p.queue("dlq", 3)}
	queues.Timer, queues.Levels = p.queue("timer", 4), map[string]settings.Queue{"urgent": p.queue("urgent", 3)}
	_, err := sqs.NewFromConfig(p.cfg).ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &queues.Source.URL, VisibilityTimeout: 3600})
	require.NoError(t, err)
	p.parameter(settings.ConsumerParameter(p.name, "pay"), settings.DeployedConsumer{Name: "pay", Function: "none", Queues: queues, Archived: true})
	p.parameter(settings.ConsumerParameter(p.name, "quiet"), settings.DeployedConsumer{Name: "quiet", Function: "none", Queues: queues})
	l := newLetter("pay", "a", letter.Rejected, "", 0)
	p.archive(l, l)

	assert.Contains(t, p.run("status").done(t), `CONSUMER  BACKLOG  IN FLIGHT  RETRYING  DLQ  OPEN LETTERS           HEALTH
pay       7        1          6         3    1                      missing
quiet     7        1          6         3    0  (archiving is off)  missing
`)
	assert.Contains(t, p.run("status", "--json").done(t),
		`{"consumer":"pay","backlog":7,"in_flight":1,"retrying":6,"dlq":3,"open_letters":1,"archived":true,"paused":false,`)
	p.run("ls", "--consumer", "quiet").refused(t, exitDone, "Archiving is off for quiet")
}
