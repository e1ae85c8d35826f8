package testtool

import (
	"sync"
	"testing"
)

// Together runs subtests concurrently, and returns when all have ended. It is for subtests
// that mostly wait, since t.Parallel would run only one for each core at a time.
func Together(t *testing.T, tests map[string]func(*testing.T)) {
	t.Helper()
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}
