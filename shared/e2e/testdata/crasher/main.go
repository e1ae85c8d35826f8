// Command crasher is a drill that also logs the end of each healthy run, and
// that has more ways to crash.
package main

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/siding-dlq/siding/shared/consumer"
)

type drill struct{ ID, Do string }

// dying is held by a run that is about to crash, so that no other logs its end
// in the instant before, when Siding could not yet have recorded that.
var dying sync.RWMutex

func main() { consumer.Start(handle) }

func handle(_ context.Context, m consumer.Message[drill]) error {
	log := m.Logger().With("drill", m.Body.ID, "may_have_run", m.MayHaveRun)
	log.Info("started")
	switch do := m.Body.Do; {
	case do == "ok", do == "crash once" && m.MayHaveRun:
		time.Sleep(10 * time.Millisecond)
		dying.RLock()
		defer dying.RUnlock()
		log.Info("finished", "ok", true)
		return nil
	case do != "hang":
		dying.Lock()
		time.Sleep(250 * time.Millisecond)
		crash(do)
	}
	time.Sleep(time.Hour)
	return nil
}

func crash(how string) {
	switch how {
	case "gopanic":
		go func() { panic("no card") }()
	case "map":
		counts := map[int]int{}
		go countForEver(counts)
		countForEver(counts)
	default:
		os.Exit(1)
	}
}

func countForEver(counts map[int]int) {
	for i := 0; ; i++ {
		counts[i%1000]++
	}
}
