package letter_test

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

var noon = time.Date(2026, 12, 31, 12, 0, 0, 0, time.UTC)

func TestSupersedes(t *testing.T) {
	first := letter.Letter{Reason: letter.Exhausted, FailedAt: noon}
	redrivenLater := letter.Letter{Reason: letter.Redriven, FailedAt: noon.Add(time.Hour)}
	replayed := letter.Letter{Reason: letter.Redriven, Replay: 1, FailedAt: noon}
	assert.True(t, first.Supersedes(redrivenLater))
	assert.False(t, redrivenLater.Supersedes(first))
	assert.True(t, replayed.Supersedes(first))
	assert.False(t, first.Supersedes(first))
}

func TestParseNamesWhatIsWrong(t *testing.T) {
	for line, want := range map[string]string{
		`{"version":2,"history":"changed"}`: "format version 2",
		`{"version":1}`:                     "it needs",
		`nonsense`:                          "not a letter",
	} {
		_, err := letter.Parse([]byte(line))
		assert.ErrorContains(t, err, want)
	}
}

// Whatever a message and its error hold, the letter is one line that SQS
// accepts, and gives the message back exactly.
func FuzzLetterRoundTrip(f *testing.F) {
	f.Add("<b>\r\n", "key", "value", "boom")
	f.Add("\x00\xff", "\xfe", "", "\uffff\ufffe\x1b")
	f.Add("", "", "\ufffe", strings.Repeat("é", 3000))
	f.Fuzz(func(t *testing.T, body, key, value, errorText string) {
		m := message.Message{ID: "id", Body: body, Key: key, Attributes: message.Attributes{{Name: "a", Type: "Binary", Value: value}}}
		sent := letter.New("c", m, letter.Exhausted, letter.NewFailure(errorText, "", ""), noon)
		line, err := sent.Marshal()
		require.NoError(t, err)
		require.True(t, utf8.Valid(line))
		require.False(t, strings.ContainsFunc(string(line), func(r rune) bool { return r < ' ' || r == 0xFFFE || r == 0xFFFF }))
		got, err := letter.Parse(line)
		require.NoError(t, err)
		require.Equal(t, sent, got)
	})
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"version":1,"consumer":"c","id":"i","reason":"rejected","failed_at":"2026-12-31T12:00:00Z","message":{"id":"i","body_base64":"AA==","attributes":[{"name":"a"}]}}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		l, err := letter.Parse(line)
		if err != nil {
			return
		}
		again, err := l.Marshal()
		if err != nil {
			return // a time that can be read and not written, such as one 24 hours off UTC
		}
		reread, err := letter.Parse(again)
		require.NoError(t, err)
		require.Equal(t, l.Message.Body, reread.Message.Body)
	})
}
