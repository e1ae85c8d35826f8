package demo

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/letter"
)

func TestTheTallyIsByMessage(t *testing.T) {
	messages := []sent{{"healthy", Standard, "a", "id-a"}, {"failing", Standard, "b", "id-b"}}
	var log drillLog
	logLine := func(line string) {
		_, err := fmt.Fprintln(&log, line)
		require.NoError(t, err)
	}
	for _, line := range []string{`{"drill":"a","ok":true}`, `{"drill":"a","ok":true}`, `{"drill":"b","ok":false}`, "START b"} {
		logLine(line)
	}
	letters := []ops.Summary{{Consumer: FIFO, ID: "id-b", Reason: letter.Exhausted}}
	require.EqualError(t, count(messages, &log, letters).Check(), "1 of 2 messages are neither handled nor archived",
		"neither a duplicate nor another consumer's letter makes up for a loss")

	letters[0].Consumer = Standard
	tally := count(messages, &log, letters)
	require.NoError(t, tally.Check())
	assert.Equal(t, Count{Kind: "total", Sent: 2, Handled: 1, Archived: 1, Reasons: []letter.Reason{letter.Exhausted}}, tally.Total())

	logLine(`{"drill":"b","ok":true}`)
	require.EqualError(t, count(messages, &log, letters).Check(), "1 of 2 messages are both handled and archived")
}
