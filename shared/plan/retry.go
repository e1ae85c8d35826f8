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
	// throttleAllowance is for receives on which the function never ran.
	throttleAllowance = 10
)

func (d *draft) readRetry() {
	s := d.own["retry"].section("attempts", "backoff", "on_exhausted", "max_age", "max_outage", "max_concurrency")
	d.retry = s
	p := &d.Handling.Retry
	p.Backoff = readBackoff(s["backoff"], p.Backoff)
	if p.Backoff.Kind == retry.Levels {
		p.Attempts = len(p.Backoff.Levels) + 1
	}
	p.Attempts = s["attempts"].integer(p.Attempts, 1, maxReceiveCount)
	p.MaxOutage = s["max_outage"].duration(p.MaxOutage, 0, maxRetention)
	d.readOnExhausted()
	d.checkBackoffIsUsed()

	d.Retry = Queue{
		Name:       settings.RetryQueueName(d.plan.Stage, d.Name, d.ordered),
		FIFO:       d.ordered,
		Visibility: d.Retry.Visibility,
		Retention:  maxRetention,
	}
	d.RetryMapping = Mapping{
		BatchSize:      1,
		MaxConcurrency: s["max_concurrency"].integer(defaultRetryConcurrency, minConcurrency, maxConcurrency),
	}
}

func (d *draft) readOnExhausted() {
	p, choice, maxAge := &d.Handling.Retry, d.retry["on_exhausted"], d.retry["max_age"]
	p.OnExhausted = retry.OnExhausted(choice.choice(string(p.OnExhausted),
		string(retry.OnExhaustedDeadLetter), string(retry.OnExhaustedDiscard), string(retry.OnExhaustedRequeue)))
	if p.OnExhausted != retry.OnExhaustedRequeue {
		if sound(choice) {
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
	if p.MaxAge <= round && sound(maxAge, d.retry["attempts"], d.retry["backoff"]) {
		maxAge.refuse("%s is over before the first round of attempts (%s), so nothing would be requeued; raise it or shorten the backoff",
			FormatDuration(p.MaxAge), FormatDuration(round))
	}
}

func (d *draft) checkBackoffIsUsed() {
	p, backoff := d.Handling.Retry, d.retry["backoff"]
	if !sound(backoff, d.retry["attempts"], d.retry["on_exhausted"]) {
		return
	}
	waits := p.Attempts - 1
	if p.OnExhausted == retry.OnExhaustedRequeue {
		waits++ // before starting over
	}
	if waits == 0 {
		backoff.forbid("there is only one attempt")
	} else if levels := len(p.Backoff.Levels); levels > waits {
		backoff.refuse("has %d levels, and %d attempts reach only the first %d; drop the rest, or leave attempts out to use them all",
			levels, p.Attempts, waits)
	}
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
		if levels := readLevels(s["levels"]); sound(s["levels"]) {
			return retry.Backoff{Kind: retry.Levels, Levels: levels}
		}
	case s["fixed"].isSet():
		only("fixed")
		return retry.Backoff{Kind: retry.Fixed, Initial: s["fixed"].duration(b.Initial, time.Second, maxRetention)}
	default:
		b.Initial = s["initial"].duration(b.Initial, time.Second, maxRetention)
		b.Multiplier = s["multiplier"].number(b.Multiplier, 1, maxMultiplier)
		b.Max = s["max"].duration(b.Max, time.Second, maxRetention)
		if b.Initial > b.Max && sound(s["initial"], s["max"]) {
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
		if sound(f) {
			f.refuse("must have from 1 to %d waits, not %d", maxLevels, len(items))
		}
		return nil
	}
	levels := make([]time.Duration, len(items))
	for i, item := range items {
		levels[i] = item.duration(time.Second, time.Second, maxRetention)
	}
	return levels
}

// deriveReceiveCounts sizes the redrive policies so that they take only what
// the consumer never got to judge, and checks that SQS can hold the schedule.
func (d *draft) deriveReceiveCounts() {
	worst := d.Handling.Retry.WorstCase(d.Retry.Visibility)
	// tightest is the queue that a message can use the most of.
	tightest := d.queue
	if d.queue == nil {
		// A diverted message may be received once before it is due. The receive
		// that only releases its key takes the place of the crash in a full
		// batch, which happens at the broker.
		worst.Receives++
		tightest = &d.Retry
	}
	d.Retry.MaxReceiveCount = worst.Receives + throttleAllowance
	sharing, levers := 1, "retry.attempts, retry.backoff or retry.max_outage"
	if d.queue != nil && d.queue.FIFO {
		// The messages behind a failing one are received each time it is.
		sharing = d.mapping.BatchSize
	}
	tightest.MaxReceiveCount = worst.Receives*sharing + throttleAllowance

	if !sound(d.retry["attempts"], d.retry["backoff"], d.retry["max_outage"], d.own["batch_size"]) {
		return
	}
	at := firstSet(d.own["retry"], d.retention, d.own["visibility"], d.at)
	if tightest.MaxReceiveCount > maxReceiveCount {
		batch := ""
		if sharing > 1 {
			batch = "batch_size (a FIFO batch is received together), "
		}
		at.refuse("one message may need %d receives, and an SQS redrive policy allows %d; lower %s%s",
			tightest.MaxReceiveCount, maxReceiveCount, batch, levers)
	}
	if safe := retry.UsableRetention(tightest.Retention); worst.Time > safe && sound(d.retention, d.own["visibility"]) {
		longer := ""
		if tightest.Retention < maxRetention {
			longer = ", or lengthen the queue's retention and say so in sqs.retention"
		}
		at.refuse("one message may be retried for %s, and only %s of the queue's %s retention is safe to use; lower visibility, %s%s",
			FormatDuration(worst.Time), FormatDuration(safe), FormatDuration(tightest.Retention), levers, longer)
	}
}
