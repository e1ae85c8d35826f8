package engine

import (
	"context"
	"fmt"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
)

// indexLabel is the pprof label that holds the index of the delivery that a
// goroutine works on. Goroutines that the handler starts inherit it.
const indexLabel = "siding"

// labels caches a labelled context for each index, which keeps allocation out of a healthy run.
var labels sync.Map

func labelOf(index int) context.Context {
	ctx, ok := labels.Load(index)
	if !ok {
		ctx = pprof.WithLabels(context.Background(), pprof.Labels(indexLabel, strconv.Itoa(index)))
		labels.Store(index, ctx)
	}
	return ctx.(context.Context)
}

// hasLabel reports whether a goroutine's stack, as a crash report has it, is labelled with an index.
func hasLabel(stack string, index int) bool {
	header, _, _ := strings.Cut(stack, "\n")
	return strings.Contains(header, fmt.Sprintf(`%q: "%d"`, indexLabel, index))
}

// stacksOf returns the stacks of the goroutines that work on a delivery, which
// show where a hung handler is stuck.
func stacksOf(index int) string {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a Builder never fails
	label := fmt.Sprintf("%q:\"%d\"", indexLabel, index)
	var stacks []string
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		if _, frames, ok := strings.Cut(stack, label); ok {
			_, frames, _ = strings.Cut(frames, "\n")
			stacks = append(stacks, frames)
		}
	}
	return strings.Join(stacks, "\n\n")
}
