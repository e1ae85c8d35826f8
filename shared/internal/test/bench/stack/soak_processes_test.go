package stack

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/local"
)

const (
	// runsPerKill paces the kills by work done, so that a slow machine gets no more of them.
	runsPerKill = 1000
	// mostGrowth allows for the collector's swing, and is about 2 MB.
	mostGrowth = 1.1
)

// killer kills the soak's functions while they run. It spares the oldest
// process of each, whose memory the gauge needs.
type killer struct {
	*soak
	kills map[string]int
	// interrupted holds the request id that each victim was last given.
	interrupted map[string]bool
}

func newKiller(s *soak) *killer { return &killer{s, map[string]int{}, map[string]bool{}} }

func (k *killer) run(ctx context.Context) {
	functions, owed := k.plan.Functions(), map[string]int{}
	for drawn := int64(0); ctx.Err() == nil; time.Sleep(rand.N(40 * time.Millisecond)) {
		for ; drawn < k.runs.Load()/runsPerKill; drawn++ {
			owed[functions[rand.N(len(functions))].Name]++
		}
		for function, n := range owed {
			running := k.Environments(function)
			busy := slices.DeleteFunc(running[min(1, len(running)):], func(e local.Environment) bool { return !e.Busy || e.Invocations == 0 })
			if n > k.kills[function] && len(busy) > 0 {
				k.interrupted[busy[rand.N(len(busy))].Kill()] = true
				k.kills[function]++
			}
		}
	}
}

func (k *killer) report() {
	for _, f := range k.plan.Functions() {
		k.b.ReportMetric(float64(k.kills[f.Name]), k.short(f.Name)+"-kills")
		if !testing.Short() {
			assert.Positive(k.b, k.kills[f.Name], "%s was never killed", f.Name)
		}
	}
}

func (s *soak) short(function string) string {
	return strings.TrimPrefix(function, "siding-"+s.plan.Stage+"-")
}

// gauge follows the resident memory of each function's oldest process.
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
		resident, err := residentByParent(g.b.Context())
		if !assert.NoError(g.b, err) {
			return
		}
		for function, lives := range g.lives {
			running := g.Environments(function)
			if len(running) == 0 {
				continue
			}
			// Not while it idles, when a leak would look flat.
			e, life := running[0], lives[running[0].PID]
			if resident[e.PID] > 0 && (life == nil || e.Invocations > life[len(life)-1].invocations) {
				lives[e.PID] = append(life, reading{e.Invocations, resident[e.PID]})
			}
		}
	}
}

// residentByParent returns the megabytes of each function, by its emulator's pid.
func residentByParent(ctx context.Context) (map[int]float64, error) {
	listing, err := exec.CommandContext(ctx, "ps", "-A", "-o", "ppid=", "-o", "rss=", "-o", "comm=").Output()
	resident := map[int]float64{}
	for line := range strings.Lines(string(listing)) {
		var parent, kilobytes int
		var command string
		if _, err := fmt.Sscan(line, &parent, &kilobytes, &command); err == nil && path.Base(command) == "bootstrap" {
			resident[parent] = float64(kilobytes) / 1024
		}
	}
	return resident, err
}

// report compares the second fifth of the longest life with its last. The first
// is left out, as the heap is then still growing to the collector's first target.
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
		early, late := medianMB(longest[fifth:2*fifth]), medianMB(longest[len(longest)-fifth:])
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
