package cli

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/operator/scan"
)

var kills = flag.Int("kills", 4, "how many replays of a folder to kill")

// Each replay is killed at one of its calls to the queues, or a few milliseconds after it.
func TestAKilledReplayOfAFolderLosesNothing(t *testing.T) {
	t.Parallel()
	moments := []struct {
		action string
		calls  int32
	}{{"SendMessageBatch", 4}, {"DeleteMessageBatch", 4}, {"ReceiveMessage", 12}, {"ChangeMessageVisibilityBatch", 8}}
	for seed := range *kills {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random, moment := rand.New(rand.NewPCG(uint64(seed), 0)), moments[seed%len(moments)]
			nth, delay := 1+random.Int32N(moment.calls), time.Duration(random.IntN(2)*random.IntN(5000))*time.Microsecond
			a, all := newAccount(t, ""), orders(0, 120)
			selected, others := refunds(all)
			a.deadLetter(a.source, all...)
			a.scan(t)
			args := []string{`--where=type == "refund"`, "--watch", "1ms"}

			own := httptest.NewServer(a.Server)
			cmd := exec.CommandContext(t.Context(), os.Args[0], append([]string{"replay", "--yes", "--archive", a.dir, "--endpoint", own.URL}, args...)...)
			cmd.Env = append(cmd.Environ(), asProgram+"=1")
			var calls atomic.Int32
			var starting sync.Mutex
			kill := func() {
				starting.Lock()
				defer starting.Unlock()
				_ = cmd.Process.Kill() // after a delay, it may have ended
			}
			a.SetHook(func(call fakesqs.Call) fakesqs.Fault {
				byConsumer := call.Queue == a.source && call.Action != "SendMessageBatch"
				if byConsumer || call.Action != moment.action || calls.Add(1) != nth {
					return fakesqs.Fault{}
				}
				if delay > 0 {
					time.AfterFunc(delay, kill)
					return fakesqs.Fault{}
				}
				kill()
				return fakesqs.Fault{Fail: true}
			})
			stop := a.consume(a.source, true)
			starting.Lock()
			require.NoError(t, cmd.Start())
			starting.Unlock()
			t.Logf("killed %s after %s number %d: %v", delay, moment.action, nth, cmd.Wait())
			own.Close() // waits for the calls that it had made
			require.GreaterOrEqual(t, calls.Load(), nth)
			a.SetHook(nil)
			handled := stop()

			a.ahead.Add(int64(scan.HideFor))
			assert.Subset(t, slices.Concat(handled, a.peek()), all, "every message is in the DLQ, the target or both")

			stop = a.consume(a.source, true)
			a.replay(t, exitDone, args...)
			assert.ElementsMatch(t, selected, slices.Compact(slices.Sorted(slices.Values(append(handled, stop()...)))))
			assert.ElementsMatch(t, others, a.drain(a.dlq, true))
			assert.Zero(t, a.count(t, args[0], "--status", "open,replaying"))
		})
	}
}

// peek returns the DLQ's visible messages, and leaves them visible.
func (a account) peek() (all []string) {
	defer a.ahead.Add(int64(time.Hour))
	for bodies := []string{""}; len(bodies) > 0; all = append(all, bodies...) {
		bodies, _ = a.take(a.t.Context(), a.dlq, 600)
	}
	return all
}
