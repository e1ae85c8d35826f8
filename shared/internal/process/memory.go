package process

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/aws/aws-lambda-go/lambdacontext"
)

// limitStack makes endless recursion overflow the stack before it exhausts the function's memory, so
// that the crash comes with a stack trace. The limit is a third of the memory, because a growing stack
// is copied into a new one of twice the size.
func limitStack() {
	if limit := lambdacontext.MemoryLimitInMB << 20 / 3; limit > 0 {
		debug.SetMaxStack(min(limit, debug.SetMaxStack(limit)))
	}
}

// limitHeap makes Go collect garbage before the function runs out of memory, unless the user
// has set a limit. Without one, the heap grows to twice the live data.
func limitHeap() {
	const outsideMB = 40 // the binary, the journal and the supervisor
	if megabytes := lambdacontext.MemoryLimitInMB - outsideMB; megabytes > 0 && debug.SetMemoryLimit(-1) == math.MaxInt64 {
		debug.SetMemoryLimit(int64(megabytes) << 20)
	}
}

// SpaceCollections makes garbage collections rarer in a function with the given memory, until undo
// is called. It does nothing if the user has set GOGC or a memory limit.
//
// Go collects whenever the heap has doubled, which for a consumer's small heap is every few events. This
// allocates a block that counts as heap but is never written, and so takes no memory itself. The extra
// garbage is limited to the block's size, whereas a higher GOGC would multiply a large heap.
func SpaceCollections(memoryMB int) (undo func()) {
	const share, mostMB = 16, 16
	percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(percent)
	if os.Getenv("GOGC") != "" || percent[0].Value.Uint64() != 100 || debug.SetMemoryLimit(-1) != math.MaxInt64 {
		return func() {}
	}
	block := make([]byte, min(memoryMB/share, mostMB)<<20)
	return func() { runtime.KeepAlive(block) }
}
