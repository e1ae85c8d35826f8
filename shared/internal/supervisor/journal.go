package supervisor

import (
	"sync/atomic"
	"time"
)

// The journal's limits. Only the pages that are written take up memory.
const (
	maxEventBytes  = 8 << 20 // Lambda's limit is 6 MB
	maxMessages    = 1 << 18 // more than fit in an event
	maxDetailBytes = 32 << 20
	maxReportBytes = 64 << 10
	maxTextBytes   = 2 << 10
)

// Journal holds the invocation that is in progress. It is in shared memory, so it must contain no pointers. A worker can die
// between any two writes, so each value is written before the atomic field that marks it as valid.
type Journal struct {
	// active is set from Begin to End.
	active atomic.Bool
	// served is set once any invocation has begun.
	served atomic.Bool
	// taken is set once the current worker has called Begin.
	taken atomic.Bool
	// replacing is set by a worker that exits in order to be replaced.
	replacing atomic.Bool

	requestID, functionARN, traceID text
	deadlineMS                      int64

	// The supervisor sets these three before it starts a replacement.
	restarts int
	status   text
	report   struct {
		length int
		bytes  [maxReportBytes]byte
	}

	began, lastSuccess       atomic.Int64
	eventLength              int
	slotsUsed, detailsLength atomic.Int64
	slots                    [maxMessages]atomic.Uint64
	event                    [maxEventBytes]byte
	details                  [maxDetailBytes]byte
}

// A slot holds one message's progress in a single word, so that it changes atomically. From the high bits down, it has four
// fields. The first two are the offset and length of the message's latest entry in Journal.details. Next is a flag that is set
// if an entry did not fit. Last is the message's code.
const (
	offsetShift, lengthShift = 36, 9
	lengthMask               = 1<<(offsetShift-lengthShift) - 1
	overflowed               = 1 << 8
	codeMask                 = 1<<8 - 1
)

// text is a short string.
type text struct {
	length int
	bytes  [maxTextBytes]byte
}

func (t *text) set(s string)   { t.length = copy(t.bytes[:], s) }
func (t *text) String() string { return string(t.bytes[:t.length]) }

// Invocation is what Lambda gave the function.
type Invocation struct {
	RequestID, FunctionARN, TraceID string
	Deadline                        time.Time
	Event                           []byte
}

// Begin records a new invocation. If an invocation is unfinished, Begin keeps it, because a replacement
// worker resumes it. It returns false if the event is too big.
func (j *Journal) Begin(inv Invocation) bool {
	j.taken.Store(true)
	if j.active.Load() {
		return true
	}
	if len(inv.Event) > maxEventBytes {
		return false
	}
	clear(j.slots[:j.slotsUsed.Swap(0)])
	j.detailsLength.Store(0)
	j.began.Store(0)
	j.lastSuccess.Store(0)
	j.requestID.set(inv.RequestID)
	j.functionARN.set(inv.FunctionARN)
	j.traceID.set(inv.TraceID)
	j.deadlineMS, j.restarts = inv.Deadline.UnixMilli(), 0
	j.eventLength = copy(j.event[:], inv.Event)
	j.served.Store(true)
	j.active.Store(true)
	return true
}

// End records that the invocation is about to be answered.
func (j *Journal) End() { j.active.Store(false) }

// Unfinished returns the invocation that an earlier worker left, if there is one.
func (j *Journal) Unfinished() (Invocation, bool) {
	return Invocation{
		j.requestID.String(), j.functionARN.String(), j.traceID.String(),
		time.UnixMilli(j.deadlineMS), j.event[:j.eventLength],
	}, j.active.Load()
}

// Restarts returns how many workers have ended during this invocation.
func (j *Journal) Restarts() int { return j.restarts }

// LastCrash returns how the previous worker ended, such as "exit status 1", and the Go runtime's crash report. Both are empty
// if that worker asked to be replaced.
func (j *Journal) LastCrash() (status, report string) {
	return j.status.String(), string(j.report.bytes[:j.report.length])
}

// RequestReplacement tells the supervisor that this worker's exit is not a crash.
func (j *Journal) RequestReplacement() { j.replacing.Store(true) }

// Times returns two values in shared memory for the engine to use: when the invocation began, and when a message last
// succeeded.
func (j *Journal) Times() (began, lastSuccess *atomic.Int64) { return &j.began, &j.lastSuccess }

// Load returns what Store recorded for the message at an index.
func (j *Journal) Load(index int) (code uint8, details []byte) {
	slot := j.slots[index].Load()
	return uint8(slot), j.details[slot>>offsetShift:][:slot>>lengthShift&lengthMask]
}

// Store records a message's code, and its details unless they are nil. If the details do not fit, the message
// keeps its old code and details for the rest of the invocation. Different indexes may be stored concurrently.
func (j *Journal) Store(index int, code uint8, details []byte) {
	for used := j.slotsUsed.Load(); used <= int64(index); used = j.slotsUsed.Load() {
		j.slotsUsed.CompareAndSwap(used, int64(index)+1)
	}
	slot := j.slots[index].Load()
	if size := int64(len(details)); size > 0 && slot&overflowed == 0 {
		if end := j.detailsLength.Add(size); end <= maxDetailBytes {
			copy(j.details[end-size:], details)
			slot = uint64(end-size)<<offsetShift | uint64(size)<<lengthShift
		} else {
			slot |= overflowed
		}
	}
	if slot&overflowed == 0 {
		slot = slot&^codeMask | uint64(code)
	}
	j.slots[index].Store(slot)
}
