package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/publisher"
)

const patience, pause = 2 * time.Minute, 100 * time.Millisecond

// awaitLetter returns a message's letter once it is in the archive.
func awaitLetter(t *testing.T, consumer, id string) ops.Letter {
	t.Helper()
	show := func() result { return siding(t, "", "show", id, "--consumer", consumer, "--json") }
	require.Eventually(t, func() bool { return show().status == exitDone }, patience, pause)
	return jsonLines[ops.Letter](t, show().done(t))[0]
}

func TestASentBodyComesBackByteForByte(t *testing.T) {
	t.Parallel()
	const body = "\ufeffnot a drill\r\n\r\n <é\u009b> \n"
	id := strings.TrimSpace(siding(t, body, "send", "drill", "--key", "k1", "--attr", "query=a=b,c").done(t))

	l := awaitLetter(t, "drill", id)
	assert.Equal(t, letter.Malformed, l.Reason)
	assert.Equal(t, "k1", l.Message.Key)
	assert.Equal(t, message.Attributes{{Name: "query", Type: "String", Value: "a=b,c"}}, l.Message.Attributes)
	assert.Equal(t, body, siding(t, "", "show", id[:13], "--body").done(t))

	for _, s := range jsonLines[ops.ConsumerStatus](t, siding(t, "", "status", "--json").done(t)) {
		assert.True(t, s.Consumer != "drill" || s.OpenLetters > 0, "status counts the letter")
	}
}

func TestLinesOfAKeyRunInOrder(t *testing.T) {
	t.Parallel()
	const count = 25
	input := "\ufeff"
	for i := range count {
		input += fmt.Sprintf("{\"id\":\"in-order-%02d\",\"do\":\"ok\"}\r\n\r\n", i)
	}
	file := filepath.Join(t.TempDir(), "drills.jsonl")
	require.NoError(t, os.WriteFile(file, []byte(input+`{"id":"last","do":"permanent"}`), 0o600))
	sent := jsonLines[sentLine](t, siding(t, "", "send", "drill-fifo", file, "--lines", "--key", "in-order", "--json").done(t))
	require.Len(t, sent, count+1)
	assert.Equal(t, 2*count+1, sent[count].Line)

	assert.Equal(t, letter.Rejected, awaitLetter(t, "drill-fifo", sent[count].ID).Reason)
	logs, err := os.ReadFile(logFile)
	require.NoError(t, err)
	assert.True(t, strings.HasPrefix(string(logs), earlierLog), "--logs appends")
	at := 0
	for i := range count {
		next := strings.Index(string(logs), fmt.Sprintf(`"drill":"in-order-%02d"`, i))
		require.Greater(t, next, at, i)
		at = next
	}
}

func TestSendRefusesWhatSQSWould(t *testing.T) {
	t.Parallel()
	siding(t, "fine\n\nbad\x00\n", "send", "drill", "--lines").refused(t, exitFailed, "nothing was sent: line 3: the body has U+0000")
	siding(t, "", "send", "drill").refused(t, exitFailed, "the body is empty")
	siding(t, strings.Repeat("x", publisher.MaxQueueBytes+1), "send", "drill").refused(t, exitFailed, "SQS's limit of 1 MiB")
	siding(t, "\r\n", "send", "drill", "--lines").refused(t, exitDone, "nothing was sent")
}

func TestSendChecksItsFlags(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--key", "--delay", "--ttl", "--priority", "--routing-key", "--deduplication-id"} {
		siding(t, "x", "send", "drill", flag, "").refused(t, exitUsage, flag+" is empty")
	}
	siding(t, "x", "send", "drill", "--deduplication-id", "a").refused(t, exitFailed, "only a FIFO queue or topic")
	siding(t, "x", "send", "drill-fifo", "--key", "k", "--deduplication-id", "a", "--lines").refused(t, exitUsage, "names one message")
	siding(t, "x", "send", "drill", "--delay", "30").refused(t, exitUsage, "not a duration")
	siding(t, "x", "send", "drill", "--ttl", "0s").refused(t, exitUsage, "more than zero")
	siding(t, "x", "send", "drill", "--delay", "15d").refused(t, exitFailed, "over the limit of 14d")
	siding(t, "x", "send", "drill-fifo", "--key", "k", "--delay", "3s").refused(t, exitFailed, "takes no delay")
	siding(t, "x", "send", "drill-priority", "--priority", "high").refused(t, exitFailed, "choose from normal, urgent, low")
	siding(t, "x", "send", "drill", "--routing-key", "a").refused(t, exitFailed, "only a topic")
}

func TestSendPassesItsFlagsThroughATopic(t *testing.T) {
	t.Parallel()
	const due = "2020-01-01T00:00:00Z"
	siding(t, "by way of a topic", "send", "drills", "--routing-key", "limited.eu", "--delay", due, "--ttl", "1h").done(t)

	var found []struct{ ID string }
	require.Eventually(t, func() bool {
		found = jsonLines[struct{ ID string }](t, siding(t, "", "ls", "--consumer", "drill-limited", "--contains", "by way of a topic", "--json").done(t))
		return len(found) > 0
	}, patience, pause)
	attributes := awaitLetter(t, "drill-limited", found[0].ID).Message.Attributes
	require.Len(t, attributes, 3)
	assert.Equal(t, message.AttributeExpiresAt, attributes[0].Name)
	assert.Equal(t, []string{due, "limited.eu"}, []string{attributes[1].Value, attributes[2].Value})
}

func TestAPartlyFailedSendNamesTheLines(t *testing.T) {
	t.Parallel()
	var stdout, stderr strings.Builder
	a := &app{stdout: &stdout, stderr: &stderr}
	err := a.reportSent([]body{{line: 1}, {line: 4}}, []publisher.Result{{ID: "id-1"}, {Err: publisher.ErrNotSent}})
	require.EqualError(t, err, "sent 1 of 2")
	assert.Equal(t, "id-1\n", stdout.String())
	assert.Equal(t, "line 4: not sent, after an earlier failure\n", stderr.String())
}

func TestInvoke(t *testing.T) {
	t.Parallel()
	event, err := os.ReadFile(filepath.Join("..", "..", "..", "..", "events", "sqs-orders.json"))
	require.NoError(t, err)
	assert.Contains(t, siding(t, "\ufeff"+string(event), "invoke", "orders", "-").done(t), `{"batchItemFailures":`)

	failed := siding(t, `{"not":"an event"}`, "invoke", "orders", "-")
	assert.Equal(t, exitFailed, failed.status)
	assert.Contains(t, failed.stdout, "errorMessage")
	assert.Contains(t, failed.stderr, "the function of orders failed")

	siding(t, "{", "invoke", "orders", "-").refused(t, exitFailed, "not JSON")
}
