package process_test

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/internal/process"
)

// addedMB returns what SpaceCollections adds to the live heap.
func addedMB(memoryMB int) float64 {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	defer process.SpaceCollections(memoryMB)()
	runtime.GC()
	runtime.ReadMemStats(&after)
	return math.Round((float64(after.HeapAlloc) - float64(before.HeapAlloc)) / (1 << 20))
}

func TestCollectionsAreSpacedUnlessTheUserHasTunedThem(t *testing.T) {
	t.Setenv("GOGC", "")
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	assert.EqualValues(t, 8, addedMB(128))
	assert.EqualValues(t, 16, addedMB(10240))
	assert.Zero(t, addedMB(0), "the memory is unknown")

	debug.SetGCPercent(50)
	assert.Zero(t, addedMB(128))
	debug.SetGCPercent(100)

	debug.SetMemoryLimit(1 << 30)
	assert.Zero(t, addedMB(128))
	debug.SetMemoryLimit(math.MaxInt64)

	t.Setenv("GOGC", "100")
	assert.Zero(t, addedMB(128))
}
