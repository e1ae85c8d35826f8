package plan_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/plan"
)

func TestFilesAsEditorsSaveThem(t *testing.T) {
	clean := withConsumer("environment:", "  CITY: Zürich", "  NOTE: |", "    two", "    lines")
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		require.NoError(t, err)
		return text
	}
	for name, text := range map[string]string{
		"BOM": "\ufeff" + clean, "CRLF": crlf, "UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
		"blank lines": "\n\n" + clean + "\n\n", "markers": "---\n" + clean + "---\n", "empty sections": clean + "alarms:\narchive:\n",
	} {
		assert.Equal(t, parse(t, clean), parse(t, text), name)
	}
}

const anchored = `
x-slow: &slow {timeout: 1m, memory: 512}
x-big: &big {<<: *slow, memory: 1024, batch_size: 5}
consumers:
  b: &b
    timeout: 2m
    <<: [*big, {batch_size: 7, handler: &handler ./h}]
  a: *b
  c: {handler: *handler}
`

func TestAnchorsAndMergeKeys(t *testing.T) {
	assert.Equal(t, parse(t, `
consumers:
  a: {handler: ./h, timeout: 2m, memory: 1024, batch_size: 5}
  b: {handler: ./h, timeout: 2m, memory: 1024, batch_size: 5}
  c: {handler: ./h}
`), parse(t, anchored))
}

func TestAMistakeInAnAnchorIsShownWhereItWasTyped(t *testing.T) {
	refusal{field: "merged", says: "write 5s"}.check(t, "x-d: &d\n  timeout: 5\n"+withConsumer("<<: *d"), 2, "consumers.a.timeout")
}

func TestUnreadableFiles(t *testing.T) {
	for _, c := range []struct {
		text, says string
		line       int
	}{
		{"# nothing\n", "is empty", 1},
		{"- a\n", "must be a mapping", 1},
		{"retain: true\n", "at least one consumer", 1},
		{"consumers:\n\ta: 1\n", "line 2 is indented with a tab", 2},
		{"retain:\u00a0true\nconsumers: {}\n", "line 1 has a no-break space", 2},
		{"```yaml\nretain: true\n```\n", "line 1 is a Markdown fence", 0},
		{"consumers: *nowhere\n", "unknown anchor", 0},
		{"retain: \xff\n", "not valid YAML", 0},
		{withConsumer() + "---\nretain: true\n", "second YAML document", 5},
		{withConsumer("<<: 5"), "alias of a mapping", 4},
		{withConsumer("[a]: 5"), "a key must be a name", 4},
		{withConsumer() + strings.Repeat("#", 256<<10), "limit of 256 KiB", 0},
	} {
		found := problems(t, c.text)
		require.Len(t, found, 1, c.says)
		assert.Contains(t, found[0].Message, c.says)
		assert.Equal(t, c.line, found[0].Line, c.says)
	}
}

func TestAliasesCannotMultiplyWithoutLimit(t *testing.T) {
	repeat := func(text string, n int) string { return "[" + strings.Repeat(text+",", n) + "]" }

	var merges strings.Builder
	merges.WriteString("x-0: &m0 {memory: 512}\n")
	for i := 1; i <= 50; i++ {
		fmt.Fprintf(&merges, "x-%d: &m%d {<<: %s}\n", i, i, repeat(fmt.Sprintf("*m%d", i-1), 9))
	}
	assert.Equal(t, 512, parse(t, merges.String()+withConsumer("<<: *m50")).Consumers[0].Function.MemoryMB)
	assert.Len(t, parse(t, "consumers:\n  a: &a {handler: ./a, <<: *a}").Consumers, 1)

	lists := "x-g: &g {resources: ['*'], actions: " + repeat("s3:Get", 10000) + "}\n" + withConsumer("grants: "+repeat("*g", 10000))
	assert.Equal(t, []plan.Problem{{Message: "its aliases expand to more than 4 MiB"}}, problems(t, lists))
}

func TestTooManyConsumers(t *testing.T) {
	file := withConsumer()
	for i := range 100 {
		file += fmt.Sprintf("  c%d: {handler: ./a}\n", i)
	}
	refusal{field: "consumers", says: "second stage"}.check(t, file, 1, "consumers")
}

func TestLoad(t *testing.T) {
	file := filepath.Join(t.TempDir(), "prod-eu.yaml")
	_, err := plan.Load(file)
	require.ErrorIs(t, err, fs.ErrNotExist)

	require.NoError(t, os.WriteFile(file, []byte(withConsumer()), 0o600))
	p, err := plan.Load(file)
	require.NoError(t, err)
	assert.Equal(t, "siding-prod-eu-a", p.Consumers[0].Function.Name)

	require.NoError(t, os.WriteFile(file, []byte(withConsumer("memory: 1")), 0o600))
	_, err = plan.Load(file)
	require.ErrorContains(t, err, file+":4: consumers.a.memory: ")
}

// FuzzParse checks that any file gives either problems or a plan that AWS would take.
func FuzzParse(f *testing.F) {
	f.Add(anchored)
	f.Add(withConsumer("retry: {backoff: {levels: "+rocketMQ+"}}", "sqs: {fifo: true}") + "archive: {transitions: [{after: 30d, class: STANDARD_IA}]}")
	for _, r := range consumerRefusals {
		f.Add(withConsumer(strings.Split(r.text, "; ")...))
	}
	local, err := os.ReadFile(filepath.Join("..", "..", "infra", "stages", "local.yaml"))
	require.NoError(f, err)
	f.Add(string(local))
	f.Add(`{topics: {"t\e": }, publish: {to: [x]}, consumers: {"a\n": {handler: ./a, priorities: {"\e": 2, b: 2}, default_priority: x}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		p, err := plan.Parse("dev", "dev.yaml", []byte(text))
		if err != nil {
			var refusal *plan.Error
			require.ErrorAs(t, err, &refusal)
			require.NotEmpty(t, refusal.Problems)
			require.Equal(t, len(refusal.Problems)-1, strings.Count(err.Error(), "\n"), "one line a problem")
			require.NotContains(t, err.Error(), "\x1b")
			return
		}
		require.NotEmpty(t, p.Consumers)
		for _, c := range p.Consumers {
			require.NotEmpty(t, c.Function.Package)
			require.GreaterOrEqual(t, c.Function.Timeout, c.Handling.Timeout+c.Handling.Reserve+time.Second)
			require.LessOrEqual(t, c.Function.Timeout, 15*time.Minute)
			ages, window := map[*plan.Queue]time.Duration{&c.Retry: c.Alarms.RetryAge}, time.Duration(0)
			if c.SQS != nil {
				ages[&c.SQS.Queue], window = c.Alarms.SourceAge, c.SQS.Mapping.Window
			}
			for q, age := range ages {
				worst := c.Handling.Retry.WorstCase(q.Visibility)
				require.GreaterOrEqual(t, q.Visibility, c.Function.Timeout+window)
				require.Greater(t, q.MaxReceiveCount, worst.Receives)
				require.LessOrEqual(t, q.MaxReceiveCount, 1000)
				require.LessOrEqual(t, max(worst.Time, age), retry.UsableRetention(q.Retention))
				require.Equal(t, c.DLQ.FIFO, q.FIFO)
			}
		}
	})
}
