package plan

import (
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	defaultMaxAge = day
	maxMultiplier = 100
	// maxLevels limits the waits in a backoff schedule, so that it fits easily in the function's environment.
	maxLevels = 100
	// maxRetryBatch limits how many messages become suspects together, as those run one at a time.
	maxRetryBatch = 1000
	// maxRetryWindow limits the retry queue's batching window. After a short outage, held messages come back within this window.
	maxRetryWindow = 10 * time.Second
)

var retryKeys = []string{"attempts", "backoff", "on_exhausted", "max_age", "max_outage", "brake", "batch_size", "max_concurrency"}

func (d *draft) readRetry() {
	s, p := d.retry, &d.Handling.Retry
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
	d.readRetryBatch()
}

// readRetryBatch sets the retry queue's batch size.
// If the stage file sets batch_size, the retry queue uses it too by default, so that a batch handler catches up in large calls.
func (d *draft) readRetryBatch() {
	most := min(d.mapping.BatchSize, maxRetryBatch)
	if d.ordered {
		most = min(most, maxPlainBatch)
	}
	standard := most
	if !d.fields["batch_size"].isSet() {
		standard = min(most, maxPlainBatch)
	}
	if !valid(d.fields["batch_size"]) {
		most = maxRetryBatch
	}
	d.RetryMapping.BatchSize = d.retry["batch_size"].integer(standard, 1, most)
	if d.RetryMapping.BatchSize > maxPlainBatch {
		d.RetryMapping.Window = min(max(d.mapping.Window, time.Second), maxRetryWindow)
		d.Retry.Visibility = max(d.Retry.Visibility, d.Function.Timeout+d.RetryMapping.Window)
	}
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
		return p.Attempts // the extra wait comes before the next round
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

// readLevels reads a list of waits. It also accepts RocketMQ's form, which is one line with spaces between the waits.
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
