package cli

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

func (s shop) blocks() ops.Blocks {
	for _, status := range jsonLines[ops.ConsumerStatus](s.t, s.run("", "status", "--json").done(s.t)) {
		if status.Consumer == s.name {
			return status.Blocks
		}
	}
	return ops.Blocks{}
}

func (s shop) awaitBlock(state ops.BlockState, waiting int) (key ops.BlockedKey) {
	s.t.Helper()
	s.await(fmt.Sprint("the key is ", state, " with ", waiting), func() bool {
		for _, key = range s.blocks().BlockedKeys {
			return key.State == state && key.Waiting == waiting
		}
		return false
	})
	return key
}

func (s shop) handledNumbers() (numbers []int) {
	for _, h := range s.handled() {
		numbers = append(numbers, h.N)
	}
	return numbers
}

func TestABlockedKeyIsShownAndReleased(t *testing.T) {
	t.Parallel()
	const own = "strict_order: true, mask: {fields: [owner]}, "
	shops := openShops(t, map[string]string{
		"fifo":  own + "sqs: {fifo: true}",
		"kafka": own + "kafka: {topic: orders, brokers: ['localhost:9092'], auth: none, start: earliest}",
	})
	const orders = `{"n":1,"owner":"Ada"}` + "\n" + `{"n":2,"mended":true}` + "\n" + `{"n":3}` + "\n" + `{"n":4,"mended":true}` + "\n" + `{"n":5,"mended":true}`
	for _, name := range []string{"fifo", "kafka"} {
		shops.run(orders, "send", name, "--lines", "--key", "k").done(t)
	}
	for _, name := range []string{"fifo", "kafka"} {
		t.Run(name, func(t *testing.T) {
			s := shops.as(t, name)
			first := s.awaitBlock(ops.BlockWaiting, 4)
			assert.Regexp(t, name+` has blocked keys: 1, with 4 waiting.\n.*\n +k +4 +\Q`+first.Letter+`\E .* waits until`, s.run("", "status").done(t))
			assert.JSONEq(t, `{"n":1,"owner":"[masked]"}`, s.show(first.Letter).Message.Body)
			preview := s.letters("replay", "--dry-run").done(t)
			assert.Contains(t, preview, "these letters block 1 key, with 4 parked messages")
			assert.NotContains(t, preview, "may already have run")

			// The status is written and the release is not sent, as if the CLI had died in between.
			s.stack.SetHook(func(c local.Call) error {
				if c.Function == "" && c.Action == "sqs:SendMessage" {
					return errors.New("down")
				}
				return nil
			})
			failed := s.letters("discard", first.Letter, "--note", "refunded")
			s.stack.SetHook(nil)
			assert.Equal(t, exitFailed, failed.status)
			assert.Contains(t, failed.stderr, "run this discard again")
			s.awaitBlock(ops.BlockStopped, 4)
			assert.Empty(t, s.handled())

			assert.Contains(t, s.letters("discard", first.Letter, "--note", "refunded").done(t), "released 1")
			second := s.awaitBlock(ops.BlockWaiting, 2)
			assert.Equal(t, []int{2}, s.handledNumbers())

			s.run("", "release", name, "--key", "other", "--yes").refused(t, exitFailed, "is not blocked")
			s.run("", "release", name, "--key", "k").refused(t, exitUsage, "would overtake it")
			s.run("", "release", name, "--key", "aw==", "--base64", "--yes", "--note", "agreed").done(t)
			s.await("the key is free", func() bool { return len(s.blocks().BlockedKeys) == 0 })
			assert.Equal(t, []int{2, 4, 5}, s.handledNumbers())
			require.Len(t, s.blocks().Releases, 1)
			assert.Contains(t, s.blocks().Releases[0].Note, second.Letter+": agreed")
		})
	}
}

func TestStatusSaysWhichBlockedKeysAreStuck(t *testing.T) {
	t.Parallel()
	s, now := plantScripted(t, "stuck", nil), time.Now().UTC()
	s.consumer.StrictOrder = true
	s.parameter(settings.ConsumerParameter(s.name, s.name), s.consumer)
	s.archive(letter.New(s.name, message.Message{ID: "open", Key: "a"}, letter.Rejected, letter.NewFailure("boom", "", ""), now))
	for key, b := range map[string]ledger.Block{
		"a": {Letter: "open", Since: now}, "b": {Letter: "new", Since: now}, "c\x1b": {Letter: "expired", Since: now.Add(-time.Hour)}, "d": {Since: now},
	} {
		b.Epoch, b.Key, b.Tail = "e", key, 3
		_, err := s.ledger().SaveBlock(t.Context(), ledger.HashKey(key), b, now)
		require.NoError(t, err)
	}
	states := func() (states []ops.BlockState) {
		for _, k := range jsonLines[ops.ConsumerStatus](t, s.run("status", "--json").done(t))[0].BlockedKeys {
			states = append(states, k.State)
		}
		return states
	}
	assert.Equal(t, []ops.BlockState{ops.BlockLetterGone, ops.BlockStopped, ops.BlockWaiting, ops.BlockArchiving}, states())
	assert.Regexp(t, `(?s)c\\u001b +3 +expired .*no longer exists.*stopped moving.*siding release stuck --key KEY`, s.run("status").done(t))
	assert.Equal(t, "released, with 3 waiting\n", s.run("release", s.name, "--key", "c\x1b", "--yes").done(t))
	assert.Contains(t, states(), ops.BlockDraining, "the retry queue now has a message")
}
