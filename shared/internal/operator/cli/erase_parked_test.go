package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

func TestAnErasedCustomersParkedMessagesNeverRun(t *testing.T) {
	t.Parallel()
	e := openErasable(t, "strict_order: true, sqs: {fifo: true}, mask: {fields: [owner]}")
	orders := strings.ReplaceAll(`{"n":1,"owner":"ANN"}
{"n":2,"owner":"ANN"}
{"n":3,"owner":"Bob"}
{"n":4,"owner":"ANN"}`, "ANN", address)
	e.run(orders, "send", "orders", "--lines", "--key", "k").done(t)
	blocked := e.awaitBlock(ops.BlockWaiting, 3)
	parked := func(flags ...string) (bodies []string) {
		for _, p := range jsonLines[ops.ParkedMessage](t, e.run("", append([]string{"parked", "--json"}, flags...)...).done(t)) {
			bodies = append(bodies, p.Message.Body)
		}
		return bodies
	}
	assert.Equal(t, []string{`{"n":2,"owner":"[masked]"}`, `{"n":4,"owner":"[masked]"}`}, parked("--contains", address))
	assert.Empty(t, parked("--key", "other"))
	assert.Equal(t, 3, strings.Count(e.run("", "parked", "--key", "k").done(t), blocked.Letter))
	e.run("", "parked", "--status", "open").refused(t, exitFailed, "has not failed")

	r := e.erase()
	assert.Equal(t, []any{exitFailed, "erased 1\n"}, []any{r.status, r.stdout})
	assert.Contains(t, r.stderr, "erase them with --parked: 2.")
	e.awaitBlock(ops.BlockLetterErased, 3)
	assert.Contains(t, e.run("", "status").done(t), "a letter that was erased")

	erase := []string{"erase", "--contains", address, "--note", "asked"}
	e.run("", erase...).refused(t, exitFailed, "add --parked")
	e.run("", append(erase, "--parked")...).refused(t, exitUsage, "will never run: 2.")
	require.Len(t, parked(), 3)
	assert.Equal(t, "erased 0, and 2 parked\n", e.run("", append(erase, "--parked", "--yes")...).done(t))
	assert.NotContains(t, e.everything(), address)
	assert.Equal(t, []string{`{"n":3,"owner":"Bob"}`}, parked("--reveal"))
	e.awaitBlock(ops.BlockLetterErased, 1)

	e.fix()
	e.run("", "release", "orders", "--key", "k", "--yes").done(t)
	e.await("the key is free", func() bool { return len(e.blocks().BlockedKeys) == 0 })
	assert.Equal(t, []int{3}, e.handledNumbers())
}
