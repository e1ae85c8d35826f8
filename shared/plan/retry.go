package plan

import (
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/siding-dlq/siding/shared/retry"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	defaultMaxAge = day
	maxMultiplier = 100
	// maxLevels keeps the schedule well within the function's environment.
	maxLevels = 100
	// throttleAllowance is the number of extra receives allowed for throttled invocations.
	throttleAllowance = 10
)

func (d *draft) readRetry() {
	s := d.fields["retry"].section("attempts", "backoff", "on_exhausted", "max_age", "max_outage", "brake", "max_concurrency")
	d.retry = s
	p := &d.Handling.Retry
	p.Backoff = readBackoff(s["backoff"], p.Backoff)
	if p.Backoff.Kind == retry.Levels {
		p.Attempts = len(p.Backoff.Levels) + 1
	}
	p.Attempts = s["attempts"].integer(p.Attempts, 1, maxReceiveCount)
	p.MaxOutage = s["max_outage"].duration(p.MaxOutage, 0, maxRetention)
	d.readBrake()
	d.readOnExhausted()
	d.checkBackoffIsUsed()

	d.Retry.Name = settings.RetryQueueName(d.plan.Stage, d.Name, d.ordered)
	d.Retry.FIFO, d.Retry.Retention = d.ordered, maxRetention
	d.RetryMapping.BatchSize = min(d.mapping.BatchSize, maxPlainBatch)
}

func (d *draft) readBrake() {
	p, f := &d.Handling.Retry, d.retry["brake"]
	standard := min(p.Brake, p.MaxOutage)
	if p.Attempts == 1 {
		standard = 0 // a consumer with one attempt wants no message to run twice
	}
	if p.Brake = f.duration(standard, 0, maxRetention); p.Brake > p.MaxOutage && valid(d.retry["max_outage"]) {
		f.refuse("%s is longer than max_outage (%s), within which it must fit; lower it or raise max_outage", FormatDuration(p.Brake), FormatDuration(p.MaxOutage))
	}
}

func (d *draft) readOnExhausted() {
	p, choice, maxAge := &d.Handling.Retry, d.retry["on_exhausted"], d.retry["max_age"]
	p.OnExhausted = oneOf(choice, p.OnExhausted, retry.OnExhaustedDeadLetter, retry.OnExhaustedDiscard, retry.OnExhaustedRequeue)
	if p.OnExhausted != retry.OnExhaustedRequeue {
		if valid(choice) {
			maxAge.forbid("on_exhausted is not requeue")
		}
		return
	}
	if d.ordered {
		choice.refuse("cannot be requeue for an ordered consumer: later messages of the key would overtake the requeued one")
	}
	p.MaxAge = maxAge.duration(defaultMaxAge, time.Second, maxRetention)
	var round time.Duration
	for n := 1; n < p.Attempts; n++ {
		round = min(round+p.Backoff.Wait(n, 0), maxRetention)
	}
	if p.MaxAge <= round && valid(maxAge, d.retry["attempts"], d.retry["backoff"]) {
		maxAge.refuse("%s is over before the first round of attempts (%s), so nothing would be requeued; raise it or shorten the backoff",
			FormatDuration(p.MaxAge), FormatDuration(round))
	}
}

func (d *draft) checkBackoffIsUsed() {
	p, backoff := d.Handling.Retry, d.retry["backoff"]
	if !valid(backoff, d.retry["attempts"], d.retry["on_exhausted"]) {
		return
	}
	waits := countWaits(p)
	if waits == 0 {
		backoff.forbid("there is only one attempt")
	} else if levels := len(p.Backoff.Levels); levels > waits {
		backoff.refuse("has %d levels, and %d attempts reach only the first %d; drop the rest, or leave attempts out to use them all",
			levels, p.Attempts, waits)
	}
}

// countWaits returns how many backoff waits one round of attempts has.
func countWaits(p retry.Policy) int {
	if p.OnExhausted == retry.OnExhaustedRequeue {
		return p.Attempts // the last comes before starting over
	}
	return p.Attempts - 1
}

func readBackoff(f *field, b retry.Backoff) retry.Backoff {
	s := f.section("initial", "multiplier", "max", "fixed", "levels")
	only := func(kind string) {
		for _, key := range []string{"initial", "multiplier", "max", "fixed", "levels"} {
			if key != kind {
				s[key].forbid("the backoff is " + kind)
			}
		}
	}
	switch {
	case s["levels"].isSet():
		only("levels")
		if levels := readLevels(s["levels"]); valid(s["levels"]) {
			return retry.Backoff{Kind: retry.Levels, Levels: levels}
		}
	case s["fixed"].isSet():
		only("fixed")
		return retry.Backoff{Kind: retry.Fixed, Initial: s["fixed"].duration(b.Initial, time.Second, maxRetention)}
	default:
		b.Initial = s["initial"].duration(b.Initial, time.Second, maxRetention)
		b.Multiplier = s["multiplier"].number(b.Multiplier, 1, maxMultiplier)
		b.Max = s["max"].duration(b.Max, time.Second, maxRetention)
		if b.Initial > b.Max && valid(s["initial"], s["max"]) {
			firstSet(s["max"], s["initial"]).refuse("initial (%s) is longer than max (%s); raise max", FormatDuration(b.Initial), FormatDuration(b.Max))
		}
	}
	return b
}

// readLevels takes a list, or one line with spaces between, as RocketMQ has it.
func readLevels(f *field) []time.Duration {
	var items []*field
	if f.is(yaml.ScalarNode) {
		line, _ := f.scalar("waits such as 1s 5s 10s")
		for word := range strings.FieldsSeq(line) {
			items = append(items, &field{doc: f.doc, parent: f, path: f.path, line: f.line, node: &yaml.Node{Kind: yaml.ScalarNode, Value: word}})
		}
	} else {
		items = f.items()
	}
	if len(items) == 0 || len(items) > maxLevels {
		if valid(f) {
			f.refuse("must have from 1 to %d waits, not %d", maxLevels, len(items))
		}
		return nil
	}
	return collect(items, func(item *field) time.Duration { return item.duration(time.Second, time.Second, maxRetention) })
}

// deriveReceiveCounts sets each maxReceiveCount above what the retry policy can use, so that SQS
// redrives only messages that the consumer could not dead-letter itself. It also checks that the
// retries fit within SQS's limits on receives and retention.
func (d *draft) deriveReceiveCounts() {
	worst := d.Handling.Retry.WorstCase(d.Retry.Visibility)
	// tightest is the queue in which a message can be received most often.
	tightest := d.queue
	if d.queue == nil {
		// A diverted message may be received once before it is due. Releasing its key takes one more receive,
		// but that needs no allowance: WorstCase counts one for a crash in a full batch, which for a broker
		// does not happen in this queue.
		worst.Receives++
		tightest = &d.Retry
	}
	d.Retry.MaxReceiveCount = worst.Receives + throttleAllowance
	sharing, toLower := 1, "retry.attempts, retry.backoff or retry.max_outage"
	if d.queue != nil && d.queue.FIFO {
		// The messages behind a failing one are received each time it is.
		sharing = d.mapping.BatchSize
	}
	needed := worst.Receives*sharing + throttleAllowance
	tightest.MaxReceiveCount = needed
	if d.ordered {
		// On a standard queue, a long wait goes on as a new message.
		d.Retry.MaxReceiveCount = withWaitsInPlace(worst.Receives+throttleAllowance, 1)
		tightest.MaxReceiveCount = withWaitsInPlace(needed, sharing)
	}
	d.batchRetries()

	if !valid(d.retry["attempts"], d.retry["backoff"], d.retry["max_outage"], d.fields["batch_size"]) {
		return
	}
	at := firstSet(d.fields["retry"], d.retention, d.fields["visibility"], d.at)
	if needed > maxReceiveCount {
		batch := ""
		if sharing > 1 {
			batch = "batch_size (a FIFO batch is received together), "
		}
		at.refuse("one message may need %d receives, and an SQS redrive policy allows %d; lower %s%s",
			needed, maxReceiveCount, batch, toLower)
	}
	if safe := retry.UsableRetention(tightest.Retention); worst.Time > safe && valid(d.retention, d.fields["visibility"]) {
		longer := ""
		if tightest.Retention < maxRetention {
			longer = ", or lengthen the queue's retention and say so in sqs.retention"
		}
		at.refuse("one message may be retried for %s, and only %s of the queue's %s retention is safe to use; lower visibility, %s%s",
			FormatDuration(worst.Time), FormatDuration(safe), FormatDuration(tightest.Retention), toLower, longer)
	}
}

// batchRetries lets as many messages share an invocation of the retry queue as its redrive
// policy can cover, and raises that policy's count to match. Each message of a batch may cost
// the others a receive. On a FIFO queue it may do so for each of its attempts.
func (d *draft) batchRetries() {
	each := 1
	if d.ordered {
		withoutOutages := d.Handling.Retry
		withoutOutages.MaxOutage = 0 // an outage holds up the whole batch at once
		each = withoutOutages.WorstCase(d.Retry.Visibility).Receives
	}
	room := 1 + max(maxReceiveCount-d.Retry.MaxReceiveCount, 0)/each
	d.RetryMapping.BatchSize = min(d.RetryMapping.BatchSize, room)
	if d.ordered && (d.queue == nil || d.Handling.StrictOrder) {
		d.Pack = min(room/d.RetryMapping.BatchSize, settings.MaxPack)
	}
	d.Retry.MaxReceiveCount += (d.RetryMapping.BatchSize*max(d.Pack, 1) - 1) * each
}

// withWaitsInPlace adds to a FIFO queue's receives those that RetryAfter and delays can use, as far as
// SQS allows. Each of the messages that share a batch may be received once before it is due. The
// longest retention is assumed, because an existing queue's may be longer than the stage file says.
func withWaitsInPlace(receives, sharing int) int {
	return min(receives+sharing+retry.ReceivesForWaits(maxRetention), maxReceiveCount)
}
