package plan

import (
	"math"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	// sqsMaxDelay is the longest that SQS delays a message by itself.
	sqsMaxDelay = 15 * time.Minute

	timerMemoryMB = 256
	timerTimeout  = 30 * time.Second
	// The timer re-sends a waiting message in steps, called hops.
	// A hop can be ten minutes late without delaying the message, so there is time to fill large batches.
	timerBatchSize = 100
	timerWindow    = 5 * time.Second
	// timerReceives allows about five hours of failed hops.
	timerReceives = 100
	// timerAge is the threshold of the timer's alarms: a hop's 15-minute delay, plus the ten minutes by which it may be late.
	timerAge = 25 * time.Minute

	maxPriorities = 5
	// maxPriorityName keeps the name of a priority's queue within SQS's 80 characters.
	maxPriorityName = 15
	defaultPriority = "normal"
)

// readIntake reads the settings that affect publishers: length limit, TTL and delays.
func (d *draft) readIntake() {
	d.readMaxLength()
	d.copySourceToLevels()
	if !d.Intake.DeadLetters {
		d.Handling.TTL = d.fields["ttl"].duration(0, time.Second, maxRetention)
	}
	d.readDelays()
}

func (d *draft) readDelays() {
	f := d.fields["long_delays"]
	asked := valid(f) && f.boolean(false)
	if d.ordered {
		if asked {
			f.refuse("cannot be true for an ordered consumer: a delayed message would hold up the later ones of its key, or be overtaken by them")
		}
		return
	}
	d.Intake.MaxDelay = sqsMaxDelay
	if d.queue != nil && d.queue.Retention < 2*sqsMaxDelay {
		// A delay counts towards the queue's retention, so SQS could delete a delayed message before delivering it.
		d.Intake.MaxDelay = d.queue.Retention / 2
		if asked {
			f.refuse("needs an sqs.retention of at least %s, as a delayed message first waits %s in that queue",
				FormatDuration(2*sqsMaxDelay), FormatDuration(sqsMaxDelay))
		}
	}
	if asked {
		d.Intake.MaxDelay = message.MaxDelay
	}
	if !asked && longestBackoff(d.Handling.Retry) <= sqsMaxDelay {
		return
	}
	d.TimerMapping = Mapping{BatchSize: timerBatchSize, Window: timerWindow}
	d.Timer = &Queue{
		Name:            settings.TimerQueueName(d.plan.Stage, d.Name),
		Visibility:      visibilityFactor*timerTimeout + timerWindow,
		Retention:       maxRetention,
		MaxReceiveCount: timerReceives,
	}
}

func longestBackoff(p retry.Policy) (longest time.Duration) {
	for n := 1; n <= countWaits(p); n++ {
		longest = max(longest, p.Backoff.Wait(n, 1))
	}
	return longest
}

func (d *draft) readMaxLength() {
	length, choice := d.fields["max_length"], d.fields["on_overflow"]
	switch {
	case d.SQS == nil:
		length.forbid("the source is not an SQS queue, and a broker has its own limits")
		choice.forbid("the source is not an SQS queue")
	case length.isSet():
		d.Intake.MaxLength = length.integer(1, 1, math.MaxInt32)
		d.Intake.OnOverflow = oneOf(choice, settings.OnOverflowRefuse, settings.OnOverflowRefuse, settings.OnOverflowDeadLetter)
	case valid(length):
		choice.forbid("there is no max_length")
	}
}

// readPriorities gives each priority its own concurrency limit. The default priority uses the source queue.
// Every other priority becomes a Level, with a separate queue.
func (d *draft) readPriorities() {
	f, chosen := d.fields["priorities"], d.fields["default_priority"]
	if !f.isSet() {
		if valid(f) {
			chosen.forbid("there are no priorities")
		}
		return
	}
	if d.SQS == nil || d.ordered {
		f.refuse("need a standard SQS queue as the source: each level is a queue of its own, and no order holds between them")
		return
	}
	d.fields["max_concurrency"].forbid("each of the priorities has its own")
	entries := f.entries()
	if len(entries) < 2 || len(entries) > maxPriorities {
		if valid(f) {
			f.refuse("must have from 2 to %d levels, each with its max_concurrency, such as {urgent: 20, normal: 5}", maxPriorities)
		}
		return
	}
	var names []string
	for _, entry := range entries {
		if len(entry.name) > maxPriorityName || !nameFormat.pattern().MatchString(entry.name) {
			entry.refuse("a priority's name must be at most %d %s", maxPriorityName, nameFormat.want)
			return
		}
		names = append(names, entry.name)
	}
	if !slices.Contains(names, defaultPriority) {
		chosen.require("the level of a message that names none, as there is no level called " + defaultPriority)
	}
	normal := oneOf(chosen, defaultPriority, names...)
	d.Intake.Priorities = []string{normal}
	for _, entry := range entries {
		limit := entry.integer(minConcurrency, minConcurrency, maxConcurrency)
		if entry.name == normal {
			d.SQS.Mapping.MaxConcurrency = limit
			continue
		}
		level := Level{Priority: entry.name, Mapping: Mapping{MaxConcurrency: limit}}
		d.SQS.Levels, d.Intake.Priorities = append(d.SQS.Levels, level), append(d.Intake.Priorities, entry.name)
	}
}

// copySourceToLevels copies the source's queue and mapping settings to each level. Call it once those settings are final.
func (d *draft) copySourceToLevels() {
	for i, level := range d.levels() {
		queue, mapping := d.SQS.Queue, d.SQS.Mapping
		queue.Name, queue.Retention = settings.PriorityQueueName(d.plan.Stage, d.Name, level.Priority), maxRetention
		mapping.MaxConcurrency = level.Mapping.MaxConcurrency
		d.SQS.Levels[i] = Level{level.Priority, queue, mapping}
	}
}
