package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

func TestMaskedValuesAreShownOnlyWithReveal(t *testing.T) {
	t.Parallel()
	s := plantScripted(t, "private", nil)
	s.consumer.Mask = settings.Mask{Fields: []string{"owner.name"}}
	s.parameter(settings.ConsumerParameter(s.name, s.name), s.consumer)
	m := message.Message{ID: "m1", Body: `{"owner":{"name":"quill"}}`, Origin: message.Origin{Source: message.SQS}}
	s.archive(letter.New(s.name, m, letter.Rejected, letter.NewFailure("quill has no account", "", ""), noon))

	for _, command := range []string{"ls", "ls --json", "groups", "groups --json", "show m1", "show m1 --json", "show m1 --body", "export m1", "export", "export --format csv"} {
		masked := s.run(strings.Fields(command)...).done(t)
		assert.NotContains(t, masked, "quill", command)
		assert.Contains(t, masked, "[masked]", command)
		assert.Contains(t, s.run(strings.Fields(command+" --reveal")...).done(t), "quill", command)
	}
	assert.NotContains(t, s.run("discard", "--all", "--dry-run").done(t)+s.run("replay", "--all", "--dry-run").done(t), "quill")
	body := s.run("show", "m1", "--body")
	assert.Contains(t, body.stderr, "--reveal")
	siding(t, body.stdout, "replay", "m1", "--body", "-", "--yes", "--stage", s.name, "--endpoint", s.url).refused(t, exitFailed, "has masked text")
}

func TestTheCauseOfAFailedReplayIsMasked(t *testing.T) {
	t.Parallel()
	s := plantScripted(t, "private-replay", nil)
	s.consumer.Mask = settings.Mask{Fields: []string{"owner"}}
	s.parameter(settings.ConsumerParameter(s.name, s.name), s.consumer)
	m := message.Message{ID: "m1", Body: `{"owner":"quill"}`, Origin: message.Origin{Source: message.SQS}}
	s.archive(letter.New(s.name, m, letter.Rejected, letter.NewFailure("no account", "", ""), noon))

	replayed := make(chan result)
	go func() { replayed <- s.run("replay", "m1", "--yes", "--wait") }()
	require.Eventually(t, func() bool { return strings.Contains(s.run("ls", "--status", "replaying").stdout, "m1") }, time.Minute, 20*time.Millisecond)
	failed := ledger.Outcome{ID: "m1", Replay: 1, Ending: ledger.DeadLettered, At: time.Now(), Cause: "quill is barred"}
	require.NoError(t, s.ledger().SaveOutcome(t.Context(), failed))

	got := <-replayed
	assert.Contains(t, got.stdout+got.stderr, "[masked] is barred")
	assert.NotContains(t, got.stdout+got.stderr, "quill")
}
