package plan

import (
	"time"

	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/settings"
)

// throttleAllowance is the number of extra receives allowed for throttled invocations.
const throttleAllowance = 10

// deriveReceiveCounts sets each maxReceiveCount higher than the number of receives that the retry policy can need.
// SQS then redrives only the messages that the consumer could not dead-letter itself.
func (d *draft) deriveReceiveCounts() {
	worst := d.Handling.Retry.WorstCase(d.Retry.Visibility)
	// tightest is the queue in which a message can be received most often.
	tightest := d.queue
	if d.queue == nil {
		// Allow one more receive, because a diverted message may be received once before it is due. Releasing its key lock also
		// takes a receive, but nothing is added for that. WorstCase already includes a receive for a crash in a full batch, and
		// that one is spare here: with a broker, such a crash happens at the source.
		worst.Receives++
		tightest = &d.Retry
	}
	d.Retry.MaxReceiveCount = worst.Receives + throttleAllowance
	sharing := 1
	if d.queue != nil && d.queue.FIFO {
		// Each time a failing message is received, so are the messages behind it.
		sharing = d.mapping.BatchSize
	}
	needed := worst.Receives*sharing + throttleAllowance
	tightest.MaxReceiveCount = needed
	if d.ordered {
		// Only FIFO queues need these extra receives. On a standard queue, a message with a long wait is re-sent as a new one.
		d.Retry.MaxReceiveCount = withWaitsInPlace(worst.Receives+throttleAllowance, 1)
		tightest.MaxReceiveCount = withWaitsInPlace(needed, sharing)
	}
	d.batchRetries()
	d.checkRetriesFit(*tightest, needed, worst.Time)
}

// checkRetriesFit refuses a retry policy under which a message in q could need more receives than SQS
// allows, or more time than q keeps it.
func (d *draft) checkRetriesFit(q Queue, receives int, longest time.Duration) {
	const toLower = "retry.attempts, retry.backoff or retry.max_outage"
	if !valid(d.retry["attempts"], d.retry["backoff"], d.retry["max_outage"], d.fields["batch_size"]) {
		return
	}
	at := firstSet(d.fields["retry"], d.retention, d.fields["visibility"], d.at)
	if receives > maxReceiveCount {
		batch := ""
		if d.queue != nil && d.queue.FIFO && d.mapping.BatchSize > 1 {
			batch = "batch_size (a FIFO batch is received together), "
		}
		at.refuse("one message may need %d receives, and an SQS redrive policy allows %d; lower %s%s",
			receives, maxReceiveCount, batch, toLower)
	}
	if safe := retry.UsableRetention(q.Retention); longest > safe && valid(d.retention, d.fields["visibility"]) {
		longer := ""
		if q.Retention < maxRetention {
			longer = ", or lengthen the queue's retention and say so in sqs.retention"
		}
		at.refuse("one message may be retried for %s, and only %s of the queue's %s retention is safe to use; lower visibility, %s%s",
			FormatDuration(longest), FormatDuration(safe), FormatDuration(q.Retention), toLower, longer)
	}
}

// batchRetries limits the retry queue's batch size to what its redrive policy can cover, and raises maxReceiveCount to match.
// Each message in a batch can add one to the receive count of the others. On a FIFO queue, each can add one per attempt.
func (d *draft) batchRetries() {
	each := 1
	if d.ordered {
		withoutOutages := d.Handling.Retry
		withoutOutages.MaxOutage = 0 // an outage holds up the whole batch at once
		each = withoutOutages.WorstCase(d.Retry.Visibility).Receives
	}
	room := 1 + max(maxReceiveCount-d.Retry.MaxReceiveCount, 0)/each
	// Count at most maxPlainBatch messages. In a larger batch, a message is re-sent as a new one before it runs out of receives.
	sharing := min(d.RetryMapping.BatchSize, maxPlainBatch)
	if room < sharing {
		sharing, d.RetryMapping.BatchSize, d.RetryMapping.Window = room, room, 0
	}
	if d.ordered && (d.queue == nil || d.Handling.StrictOrder) {
		d.Pack, d.batchSize = min(room/sharing, settings.MaxPack), d.mapping.BatchSize
		d.fitPackToRate()
	}
	d.Retry.MaxReceiveCount += (sharing*max(d.Pack, 1) - 1) * each
}

// withWaitsInPlace raises a FIFO queue's receive count to allow for RetryAfter and delays, up to SQS's limit. It also adds one
// receive for each message that shares the batch, as each may be received once before it is due. It assumes the longest
// retention, because an existing queue may keep messages for longer than the stage file says.
func withWaitsInPlace(receives, sharing int) int {
	return min(receives+sharing+retry.ReceivesForWaits(maxRetention), maxReceiveCount)
}
