package testtool

import (
	"sync"
	"testing"
)

// Together runs subtests that mostly wait, and returns when all have ended.
// t.Parallel would run only a core's worth of them at a time.
func Together(t *testing.T, tests map[string]func(*testing.T)) {
	t.Helper()
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}
