package stack

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/local"
)

const (
	// runsPerKill paces the kills by work done, so that a slow machine gets no more of them.
	runsPerKill = 1000
	// mostGrowth allows for the collector's swing, and is under 4 MB for a consumer.
	mostGrowth = 1.06
)

// victims are what a soak kills.
type victims string

const (
	// workers are replaced by their supervisors. Only consumers have them.
	workers victims = "workers"
	// sandboxes take their invocations with them.
	sandboxes victims = "sandboxes"
)

// killer kills the soak's functions while they run. It spares the oldest
// sandbox of each, whose memory the gauge needs.
type killer struct {
	*soak
	victims   victims
	functions []string
	kills     map[string]int
	// interrupted holds the request id that each victim was last given.
	interrupted map[string]bool
}

func newKiller(s *soak, victims victims) *killer {
	k := &killer{soak: s, victims: victims, kills: map[string]int{}, interrupted: map[string]bool{}}
	for _, f := range s.plan.Functions() {
		if victims == sandboxes || f.Name != s.plan.Archiver.Name {
			k.functions = append(k.functions, f.Name)
		}
	}
	return k
}

func (k *killer) run(ctx context.Context) {
	owed := map[string]int{}
	for drawn := int64(0); ctx.Err() == nil; time.Sleep(rand.N(40 * time.Millisecond)) {
		for ; drawn < k.runs.Load()/runsPerKill; drawn++ {
			owed[k.functions[rand.N(len(k.functions))]]++
		}
		for function, n := range owed {
			if n > k.kills[function] && k.kill(function) {
				k.kills[function]++
			}
		}
	}
}

// kill kills one busy victim of a function, and reports whether it found one.
func (k *killer) kill(function string) bool {
	var children map[int]process
	if k.victims == workers { // first, as an invocation is over sooner than ps
		children = k.functionProcesses()
	}
	running := k.Environments(function)
	busy := slices.DeleteFunc(running[min(1, len(running)):], func(e local.Environment) bool { return !e.Busy || e.Invocations == 0 })
	if len(busy) == 0 {
		return false
	}
	e := busy[rand.N(len(busy))]
	if k.victims == sandboxes {
		k.interrupted[e.Kill()] = true
		return true
	}
	worker, found := children[children[e.PID].pid]
	before := e.RequestID()
	if !found || syscall.Kill(worker.pid, syscall.SIGKILL) != nil {
		return false
	}
	k.interrupted[before], k.interrupted[e.RequestID()] = true, true
	return true
}

func (k *killer) report() {
	kills := 0
	for _, function := range k.functions {
		kills += k.kills[function]
		k.b.ReportMetric(float64(k.kills[function]), k.short(function)+"-kills")
		if !testing.Short() {
			assert.Positive(k.b, k.kills[function], "%s was never killed", function)
		}
	}
	if survived := int(k.survived.Load()); k.victims == workers {
		k.b.ReportMetric(float64(survived), "kills-survived")
		assert.Positive(k.b, survived, "no invocation outlived its worker")
		assert.LessOrEqual(k.b, survived, kills, "workers crashed by themselves")
	}
}

func (s *soak) short(function string) string {
	return strings.TrimPrefix(function, "siding-"+s.plan.Stage+"-")
}

// gauge follows the resident memory of each function's oldest sandbox, supervisor and worker together.
type gauge struct {
	*soak
	// lives are by function, and then by pid.
	lives map[string]map[int][]reading
}

type reading struct {
	invocations int
	mb          float64
}

func newGauge(s *soak) *gauge {
	g := &gauge{s, map[string]map[int][]reading{}}
	for _, f := range s.plan.Functions() {
		g.lives[f.Name] = map[int][]reading{}
	}
	return g
}

func (g *gauge) run(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(time.Second) {
		children := g.functionProcesses()
		for function, lives := range g.lives {
			running := g.Environments(function)
			if len(running) == 0 {
				continue
			}
			// Not while it idles, when a leak would look flat.
			e, life := running[0], lives[running[0].PID]
			child, started := children[e.PID]
			if started && (life == nil || e.Invocations > life[len(life)-1].invocations) {
				lives[e.PID] = append(life, reading{e.Invocations, child.mb + children[child.pid].mb})
			}
		}
	}
}

type process struct {
	pid int
	mb  float64
}

// functionProcesses returns the processes of functions by their parents' pids. An
// emulator's child is the archiver or a supervisor, and a supervisor's is its worker.
func (s *soak) functionProcesses() map[int]process {
	listing, err := exec.CommandContext(s.b.Context(), "ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "rss=", "-o", "comm=").Output()
	assert.NoError(s.b, err)
	children := map[int]process{}
	for line := range strings.Lines(string(listing)) {
		var pid, parent, kilobytes int
		var command string
		// In a container, a process can have parent 0, which is also what a failed lookup gives.
		if _, err := fmt.Sscan(line, &pid, &parent, &kilobytes, &command); err == nil && parent != 0 && path.Base(command) == "bootstrap" {
			children[parent] = process{pid, float64(kilobytes) / 1024}
		}
	}
	return children
}

// report compares the middle fifth of the longest life with its last fifth. It leaves out the start of that life,
// because a consumer's memory rises in steps for about 200 invocations before it levels off.
func (g *gauge) report() {
	for function, lives := range g.lives {
		var longest []reading
		for _, life := range lives {
			if len(life) > len(longest) {
				longest = life
			}
		}
		fifth := len(longest) / 5
		if fifth == 0 {
			assert.True(g.b, testing.Short(), "%s has too few readings", function)
			continue
		}
		early, late := medianMB(longest[2*fifth:3*fifth]), medianMB(longest[len(longest)-fifth:])
		g.b.ReportMetric(early, g.short(function)+"-early-MB")
		g.b.ReportMetric(late, g.short(function)+"-late-MB")
		g.b.ReportMetric(float64(longest[len(longest)-1].invocations), g.short(function)+"-spared-invocations")
		if !testing.Short() { // a short life is all warm-up
			assert.LessOrEqual(g.b, late, early*mostGrowth, "the memory of %s grew: %v", function, longest)
		}
	}
}

func medianMB(readings []reading) float64 {
	var all []float64
	for _, r := range readings {
		all = append(all, r.mb)
	}
	return median(all)
}
