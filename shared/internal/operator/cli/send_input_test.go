package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/siding-dlq/siding/shared/publisher"
)

func bodiesOf(input string, lines, broker bool) ([]body, error) {
	return (&app{stdin: strings.NewReader(input)}).readBodies(stdinName, lines, broker)
}

func inUTF16(t *testing.T, text string) string {
	t.Helper()
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	return wide
}

func TestInputLinesAsEditorsSaveThem(t *testing.T) {
	t.Parallel()
	const lf, crlf = " é \n\nb\rc", " é \r\n \t\r\nb\rc\r\n"
	for _, input := range []string{lf, lf + "\x1a", crlf, "\ufeff" + crlf + "\r\n", crlf + "\x1a", inUTF16(t, crlf+"\x1a\r\n")} {
		bodies, err := bodiesOf(input, true, false)
		require.NoError(t, err)
		assert.Equal(t, []body{{" é ", 1}, {"b\rc", 3}}, bodies, "%q", input)
	}
}

func TestInputIsChangedOnlyWhereSQSCannotCarryIt(t *testing.T) {
	t.Parallel()
	const text = "{\"a\":\"é\"}\r\n"
	full := strings.Repeat("x", publisher.MaxQueueBytes)
	for input, want := range map[string]string{
		"\ufeff" + text: "\ufeff" + text, text + "\x1a": text, inUTF16(t, text+"\x1a"): text, inUTF16(t, full): full,
	} {
		bodies, err := bodiesOf(input, false, false)
		require.NoError(t, err)
		assert.Equal(t, []body{{text: want}}, bodies)
	}
	binary := inUTF16(t, text) + "\x1a"
	bodies, err := bodiesOf(binary, false, true)
	require.NoError(t, err)
	assert.Equal(t, []body{{text: binary}}, bodies)
}

func TestInputLinesThatAreFragmentsOfJSONAreRefused(t *testing.T) {
	t.Parallel()
	for _, input := range []string{
		"[\n  {\"a\": 1},\n  {\"a\": 2}\n]\n",
		"[{\"a\": 1},\r\n {\"a\": 2}]",
		"{\n  \"a\": 1\n}\n{\n  \"a\": 2\n}\n",
		"{\"a\":1}\n{\"cut\n{\n  \"a\": 2\n}\n",
		"[\n  {\"a\": 1},\n  {\"a\": 2},\n]\n",
	} {
		_, err := bodiesOf(input, true, false)
		assert.ErrorContains(t, err, "jq -c", "%q", input)
	}
	for _, input := range []string{"[1]\n[2]\n{}", "{\n{}\n{}", "{\"a\":\n{}\n{}", "[info] a\n[1] b\n{} c"} {
		bodies, err := bodiesOf(input, true, false)
		require.NoError(t, err, "%q", input)
		assert.Len(t, bodies, 3)
	}
}

func TestInputWithAnOverlongLineIsNotReadToItsEnd(t *testing.T) {
	t.Parallel()
	input := strings.NewReader("ok\n" + strings.Repeat("x", 8*publisher.MaxQueueBytes))
	_, err := (&app{stdin: input}).readBodies(stdinName, true, false)
	require.ErrorContains(t, err, "line 2 is over SQS's limit of 1 MiB")
	assert.Greater(t, input.Len(), 6*publisher.MaxQueueBytes)

	_, err = bodiesOf(strings.Repeat("x", publisher.MaxQueueBytes)+"\r\n", true, false)
	require.NoError(t, err)
}

func TestSendSuggestsLinesForSeveralJSONValues(t *testing.T) {
	t.Parallel()
	s := plantScripted(t, "jsonl", nil)
	send := func(input string, flags ...string) result {
		return siding(t, input, append([]string{"send", s.name, "--stage", s.name}, flags...)...)
	}
	for input, several := range map[string]bool{
		"{\"a\":1}\n{\"a\":2}\n": true, "\ufeff{}\r\n\r\n{}\r\n{\"cut": true, "{\n}\n{\n}\n": true,
		"{\n  \"a\": 1\n}\n": false, "[\n{},\n{}\n]": false, "1\n2\n": false, "[1] a\n[2] b": false,
	} {
		r := send(input)
		assert.Equal(t, 1, strings.Count(r.done(t), "\n"), "%q", input)
		assert.Equal(t, several, strings.Contains(r.stderr, "add --lines"), "%q", input)
	}
	assert.Empty(t, send("{} {}\n{}", "--lines").stderr)
	send(strings.Repeat("{}\n", publisher.MaxQueueBytes)).refused(t, exitFailed, "1 MiB. If each line is a message, add --lines")
}
