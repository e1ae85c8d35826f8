package scan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/internal/sqsio"
)

const (
	// HideFor is the visibility timeout of a received message. If the process is killed, messages stay hidden for at
	// most this long.
	HideFor = time.Minute
	// A check runs at intervals of renewEvery, and renews each visibility timeout that has less than renewWithin left.
	renewEvery, renewWithin = 5 * time.Second, 35 * time.Second

	parallelCalls = 64
	// sqsio.Client makes 16 calls at once, of 10 entries each.
	entriesAtOnce, parallelChunks = 160, parallelCalls / 16
)

// hidden tracks the messages that have been received from a queue, and keeps them hidden until release is called. SQS
// has no other way to page through a queue.
type hidden struct {
	queue    Queue
	receiver retryWatcher
	// stopRenewing returns once no renewal is under way.
	stopRenewing func()

	mu sync.Mutex
	// receipts is keyed by a hash of the SQS message ID.
	receipts map[key]receipt
}

// retryWatcher notes when the SDK retries a receive. SQS may have hidden messages for the attempt that failed, and
// without their receipt handles they cannot be made visible again.
type retryWatcher struct {
	*sqs.Client
	// retriedAt is the wallClock of the last retry.
	retriedAt atomic.Int64
}

func (w *retryWatcher) ReceiveMessage(ctx context.Context, in *sqs.ReceiveMessageInput, options ...func(*sqs.Options)) (*sqs.ReceiveMessageOutput, error) {
	out, err := w.Client.ReceiveMessage(ctx, in, options...)
	if err != nil {
		return nil, err
	}
	if attempts, _ := retry.GetAttemptResults(out.ResultMetadata); len(attempts.Results) > 1 {
		w.retriedAt.Store(int64(wallClock()))
	}
	return out, nil
}

// mayHaveLostReply reports whether messages may still be hidden because the reply to a receive was lost.
func (w *retryWatcher) mayHaveLostReply() bool {
	return wallClock()-time.Duration(w.retriedAt.Load()) < HideFor
}

type receipt struct {
	handle string
	// until is the wallClock at which the message is visible again.
	until time.Duration
}

// wallClock is the time since 1970. Unlike Go's monotonic clock, it counts a laptop's sleep.
func wallClock() time.Duration { return time.Duration(time.Now().UnixNano()) }

func newHidden(ctx context.Context, q Queue) *hidden {
	h := &hidden{queue: q, receiver: retryWatcher{Client: q.Client}, receipts: map[key]receipt{}}
	stop := make(chan struct{})
	var renewing sync.WaitGroup
	h.stopRenewing = func() {
		close(stop)
		renewing.Wait()
	}
	renewing.Go(func() {
		for {
			select {
			case <-stop:
				return
			case <-time.After(renewEvery):
				// A failed renewal is retried at the next check. If the timeout expires first, the message counts as not
				// received.
				_, _ = h.hide(ctx, h.dueWithin(renewWithin), HideFor)
			}
		}
	})
	return h
}

// receive receives one batch. It returns the messages that it had not received before, and the size of the batch. It
// ignores cancellation, because a message cannot be made visible again without its receipt handle.
func (h *hidden) receive(ctx context.Context) (fresh []sqsio.Record, size int, _ error) {
	until := wallClock() + HideFor
	records, handles, err := sqsio.Client{API: &h.receiver}.Receive(context.WithoutCancel(ctx), h.queue.URL, h.queue.ARN, HideFor)
	if err != nil {
		return nil, 0, fmt.Errorf("receive from %s: %w", h.queue.Name(), err)
	}
	if h.queue.FIFO && len(records) == sqsio.MaxReceive {
		records, handles = h.withoutCutGroup(ctx, records, handles)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for i, r := range records {
		if _, known := h.receipts[keyOf(r.MessageID)]; !known {
			fresh = append(fresh, r)
		}
		h.receipts[keyOf(r.MessageID)] = receipt{handles[i], until}
	}
	return fresh, len(records), nil
}

// withoutCutGroup removes the last message group from a full FIFO batch, unless it is the only group, and makes those messages
// visible again. The batch may hold only part of that group, and SQS delivers no more of a group while any of it is hidden.
func (h *hidden) withoutCutGroup(ctx context.Context, records []sqsio.Record, handles []string) ([]sqsio.Record, []string) {
	last := records[len(records)-1].GroupID()
	start := slices.IndexFunc(records, func(r sqsio.Record) bool { return r.GroupID() == last })
	if start == 0 {
		return records, handles
	}
	var cut []sqsio.Hidden
	for _, handle := range handles[start:] {
		cut = append(cut, sqsio.Hidden{ReceiptHandle: handle})
	}
	// If this fails, the messages look as if another reader had hidden them, until their timeout passes.
	h.queue.batches().Hide(context.WithoutCancel(ctx), h.queue.URL, cut)
	return records[:start], handles[:start]
}

func (h *hidden) count() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.receipts)
}

// has reports whether a message is hidden, and will stay hidden long enough to be replayed.
func (h *hidden) has(id key) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.receipts[id].until-wallClock() > renewEvery
}

// dueWithin returns the ids of the hidden messages that will be visible within d.
func (h *hidden) dueWithin(d time.Duration) (ids []key) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := wallClock()
	for id, r := range h.receipts {
		if left := r.until - now; 0 < left && left <= d {
			ids = append(ids, id)
		}
	}
	return ids
}

// hide sets the visibility timeout of messages. It returns how many it could not set, and the first error.
func (h *hidden) hide(ctx context.Context, ids []key, d time.Duration) (failed int, first error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), HideFor)
	defer cancel()
	var calls errgroup.Group
	calls.SetLimit(parallelChunks)
	for chunk := range slices.Chunk(ids, entriesAtOnce) {
		calls.Go(func() error {
			entries, until := make([]sqsio.Hidden, len(chunk)), wallClock()+d
			for i, handle := range h.handlesOf(chunk) {
				entries[i] = sqsio.Hidden{ReceiptHandle: handle, For: d}
			}
			errs := h.queue.batches().Hide(ctx, h.queue.URL, entries)
			h.mu.Lock()
			defer h.mu.Unlock()
			for i, id := range chunk {
				switch handle := entries[i].ReceiptHandle; {
				case h.receipts[id].handle != handle || handle == "": // it was deleted or received again meanwhile
				case errs[i] != nil:
					failed, first = failed+1, cmp.Or(first, errs[i])
				default:
					h.receipts[id] = receipt{handle, until}
				}
			}
			return nil
		})
	}
	_ = calls.Wait() // the calls return no error
	return failed, first
}

// handlesOf returns the messages' receipt handles. A deleted message has an empty handle, which SQS refuses.
func (h *hidden) handlesOf(ids []key) (handles []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, id := range ids {
		handles = append(handles, h.receipts[id].handle)
	}
	return handles
}

// delete deletes messages from the queue, and returns the first error.
func (h *hidden) delete(ctx context.Context, ids []key) error {
	errs := h.queue.batches().Delete(ctx, h.queue.URL, h.handlesOf(ids))
	h.mu.Lock()
	defer h.mu.Unlock()
	for i, id := range ids {
		if errs[i] == nil {
			delete(h.receipts, id)
		}
	}
	return cmp.Or(errs...)
}

// release makes the messages visible again, even if ctx has been cancelled.
func (h *hidden) release(ctx context.Context) error {
	h.stopRenewing()
	if failed, err := h.hide(ctx, h.dueWithin(2*HideFor), 0); err != nil {
		return fmt.Errorf("%d messages of %s could not be given back, and will be visible again within %s: %w", failed, h.queue.Name(), HideFor, err)
	}
	return nil
}
