package consumer_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/test/runtimeapi"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

const asFunction, inBatches = "TEST_AS_FUNCTION", "TEST_IN_BATCHES"

// A package's variable may be another function's handler, so this must not stop StartBatch.
var _ = consumer.Once(func(context.Context, raw) error { return nil }, consumer.OnceOptions[[]byte]{})

// TestMain lets the test binary be a real consumer process.
func TestMain(m *testing.M) {
	if os.Getenv(asFunction) == "" {
		// The heap is small and the garbage plentiful, so by default collecting takes a sixth of the time.
		debug.SetGCPercent(800)
		os.Exit(m.Run())
	}
	startUp()
	if os.Getenv(inBatches) == "with Once" {
		consumer.Once(func(context.Context, raw) error { return nil }, consumer.OnceOptions[[]byte]{})
	}
	if os.Getenv(inBatches) != "" {
		consumer.StartBatch(func(_ context.Context, batch []raw) error {
			for _, m := range batch {
				misbehave(m)
			}
			return nil
		})
	}
	consumer.Start(func(_ context.Context, m raw) error {
		switch m.Raw {
		case "hang":
			time.Sleep(time.Hour)
		case "reject":
			return consumer.Permanent(errBoom)
		default:
			misbehave(m)
		}
		return nil
	}, optionsFromEnv()...)
}

func function(t *testing.T, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(env, asFunction+"=1")
	return cmd
}

func settingsEnv(t *testing.T) string {
	s := settings.Consumer{Name: "c", Stage: settings.Stage{Table: "table"}, Handling: settings.DefaultHandling()}
	s.Queues.Source.URL, s.Queues.DLQ.URL = "source", "dlq"
	text, err := json.Marshal(s)
	require.NoError(t, err)
	return settings.EnvSettings + "=" + string(text)
}

func eventWith(body string) []byte {
	return fmt.Appendf(nil, `{"Records":[{"eventSource":"aws:sqs","eventSourceARN":"source","messageId":"m1","receiptHandle":"r","body":%q}]}`, body)
}

func TestSendsStartANewChainAndNameTheFunction(t *testing.T) {
	t.Parallel()
	var trace string
	var sent struct {
		Entries []struct{ MessageBody string }
	}
	f := runtimeapi.Start(t, function(t, settingsEnv(t), settings.EnvBuild+"=abc"), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Amz-Target") == "AmazonSQS.SendMessageBatch" {
			trace = r.Header.Get("X-Amzn-Trace-Id")
			body, _ := io.ReadAll(r.Body)
			assert.NoError(t, json.Unmarshal(body, &sent))
		}
		_, _ = io.WriteString(w, "{}")
	}))
	response := f.Invoke(t, eventWith("reject"))
	assert.Contains(t, string(response), "m1", "SQS confirmed nothing, so the message must stay")
	assert.Empty(t, trace, "Lambda's loop detection would count this hop")
	require.Len(t, sent.Entries, 1)
	l, err := letter.Parse([]byte(sent.Entries[0].MessageBody))
	require.NoError(t, err)
	assert.Equal(t, letter.Function{Name: "function", Version: "7", Build: "abc", RequestID: "request-1"}, l.Function)
}

func TestStartSaysWhyItCannot(t *testing.T) {
	t.Parallel()
	for want, env := range map[string][]string{
		"SIDING_SETTINGS is not set": nil,
		"Once cannot be used":        {settingsEnv(t), inBatches + "=with Once"},
		"must be 1":                  {settingsEnv(t), "AWS_LAMBDA_MAX_CONCURRENCY=4"},
	} {
		said, err := function(t, env...).CombinedOutput()
		require.Error(t, err)
		assert.Contains(t, string(said), want)
	}
}
