package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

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
