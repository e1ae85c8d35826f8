package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	loadRecords = 10_000
	loadKeys    = 500
	// outageLasts is how long a service stays down once every consumer has met the outage.
	outageLasts = 2 * time.Second
)

// fate is how a kind of record must end. An empty reason means handled.
type fate struct {
	reason   letter.Reason
	attempts int
}

func fateOf(p *probe) fate {
	switch {
	case p.Do == "":
		return fate{letter.Malformed, 0}
	case p.Do == "ok" || p.Times > 0:
		return fate{"", p.Times + 1}
	}
	reasons := map[string]letter.Reason{"fail": letter.Exhausted, "hang": letter.Timeout, "crash": letter.Crashed}
	return fate{reasons[p.Do], policy.Attempts}
}

// load returns the records. Each crash sends its key's later records through
// the retry queue, so the crashes come late to keep the test cheap.
func (t *trial) load() []*probe {
	chance := rand.New(rand.NewPCG(1, 2))
	probes := make([]*probe, loadRecords)
	for i := range probes {
		p := probe{Do: "ok", group: fmt.Sprint("key-", chance.IntN(loadKeys))}
		switch {
		case i == 9_200 || i == 9_700:
			p.Do = "crash"
		case i == 1_300 || i == 8_300:
			p.Do = "hang"
		case i%500 == 50:
			p.Do, p.Times = "fail", 1+chance.IntN(policy.Attempts-1)
		case i%1000 == 75:
			p.Do = "fail"
		case i%250 == 25:
			probes[i] = &probe{group: p.group, body: fmt.Sprintf("<record n=%d>\xff", i)}
			continue
		}
		probes[i] = t.drill(p)
	}
	return probes
}

func calm(t *testing.T, target Target) {
	groups := []*trial{on(t, target, "calm-on-demand"), on(t, target, "calm-provisioned")}
	probes := groups[0].load()
	groups[0].send(probes...)
	judgeLoad(t, groups, probes)
}

// outages takes S3, the retry queue and the ledger away in turn, each while a
// fifth of the records arrive.
func outages(t *testing.T, target Target, stack *local.Stack) {
	groups := []*trial{on(t, target, "stormy-on-demand"), on(t, target, "stormy-provisioned"), on(t, target, "stormy-unordered")}
	producer := groups[0]
	probes := producer.load()
	// It can be diverted only by way of S3.
	probes[2_010] = producer.drill(probe{Do: "fail", Times: 1, group: probes[2_010].group}).padded()
	fifths := slices.Collect(slices.Chunk(probes, loadRecords/5))

	producer.send(fifths[0]...)
	for i, isDown := range []func(local.Call) bool{
		func(c local.Call) bool { return c.Service == "s3" },
		func(c local.Call) bool {
			return c.Action == "sqs:SendMessage" && strings.Contains(c.Resource, "-retry")
		},
		func(c local.Call) bool { return c.Service == "dynamodb" },
	} {
		for _, g := range groups {
			g.awaitCommits()
		}
		var met sync.Map
		stack.SetHook(func(c local.Call) error {
			stormy := strings.Contains(c.Function, "-stormy-") || c.Function != "" && strings.HasPrefix(c.Key, settings.LettersPrefix+"consumer=stormy-")
			if !stormy || !isDown(c) {
				return nil
			}
			met.Store(c.Function, true)
			return errors.New("an outage")
		})
		producer.send(fifths[i+1]...)
		for _, g := range groups {
			require.Eventually(t, func() bool {
				_, ok := met.Load(g.consumer.Function)
				return ok
			}, maxWait, pollEvery, "%s never met outage %d", g.consumer.Name, i+1)
		}
		time.Sleep(outageLasts)
		stack.SetHook(nil)
	}
	producer.send(fifths[4]...)
	judgeLoad(t, groups, probes)
}

func (t *trial) awaitCommits() {
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		backlog, err := t.source.Backlog(t.Context())
		require.NoError(c, err)
		assert.Zero(c, backlog)
	}, maxWait, pollEvery)
}

// judgeLoad waits, for each group, until its committed offsets are at the end
// and its queues are empty.
func judgeLoad(t *testing.T, groups []*trial, probes []*probe) {
	tests := map[string]func(*testing.T){}
	for _, g := range groups {
		tests[g.consumer.Name] = func(t *testing.T) {
			group := newTrial(t, g.watcher)
			group.expect(func(v checker) {
				v.accounted(probes, group.lostItsEnd)
				if group.source.Ordered {
					assert.Empty(v, v.overtaken(probes))
				}
			})
			drains(group)
		}
	}
	testtool.Together(t, tests)
}

// lostItsEnd reports whether the ledger refused the record of a run of p.
func (t *trial) lostItsEnd(p *probe) bool {
	lines, _ := t.target.Logs(t.Context(), t.consumer.Function) // a local stack's cannot fail
	return slices.ContainsFunc(lines, func(line string) bool {
		return strings.Contains(line, `"save the history"`) && strings.Contains(line, strconv.Quote(p.messageID)) && strings.Contains(line, strconv.Quote(t.consumer.Name))
	})
}

func (v checker) accounted(probes []*probe, lostItsEnd func(*probe) bool) {
	var unhandled []string
	poison, partitions := 0, map[int32]bool{}
	for _, p := range probes {
		if f := fateOf(p); f.reason != "" {
			poison++
			// docs/reference/guarantees.md allows this: a hung run whose end the ledger lost looks like a crash.
			if f.reason == letter.Timeout && v.letters[p.messageID].Reason == letter.Crashed && lostItsEnd(p) {
				f.reason = letter.Crashed
			}
			partitions[v.archived(p, f.reason, f.attempts).Message.Origin.Kafka.Partition] = true
		} else if !slices.ContainsFunc(v.runs[p.ID], func(r drillRun) bool { return r.OK }) {
			unhandled = append(unhandled, p.messageID)
		}
	}
	assert.Empty(v, unhandled)
	assert.Equal(v, poison, len(v.letters), "only poison has letters")
	assert.Len(v, partitions, 3)
}

// overtaken lists the records that had not begun their deciding run when a
// later one of their key started.
func (e snapshot) overtaken(probes []*probe) (ids []string) {
	type decision struct {
		id string
		at time.Time
	}
	latest := map[string]decision{}
	for _, p := range probes {
		runs := e.runs[p.ID]
		deciding := slices.IndexFunc(runs, func(r drillRun) bool { return r.OK || r.Attempt == policy.Attempts })
		if deciding < 0 {
			continue // malformed, or else found out by accounted
		}
		if before := latest[p.group]; runs[0].Time.Before(before.at) {
			ids = append(ids, before.id)
		}
		latest[p.group] = decision{p.messageID, runs[deciding].Time}
	}
	return ids
}

func TestOvertakingIsNoticed(t *testing.T) {
	at := func(second int64, ok bool) drillRun { return drillRun{Time: time.Unix(second, 0), Attempt: 1, OK: ok} }
	probes := []*probe{{ID: "a", messageID: "first", group: "k"}, {ID: "b", group: "k"}}
	e := snapshot{runs: map[string][]drillRun{"a": {at(1, false), at(3, true)}, "b": {at(4, true)}}}
	assert.Empty(t, e.overtaken(probes))
	e.runs["b"] = []drillRun{at(2, true), at(4, true)}
	assert.Equal(t, []string{"first"}, e.overtaken(probes))
}
