package plan

import (
	"math"
	"time"

	"github.com/siding-dlq/siding/shared/internal/retry"
)

const (
	// alarmGrace is how long a problem may last, by default, before an alarm fires.
	alarmGrace = 15 * time.Minute
	// minAlarmAge is the period of SQS's metrics.
	minAlarmAge = time.Minute
	// maxArchiverStuck is the highest archiver_stuck threshold. It is less than the retention that a redriven message still has
	// when it reaches the DLQ, so the alarm fires before the message expires.
	maxArchiverStuck = day
)

// Alarms are a consumer's alarm thresholds.
type Alarms struct {
	// DLQDepth alarms when the DLQ holds this many messages.
	DLQDepth int
	// SourceAge and RetryAge alarm when the queue's oldest message is this old. SourceAge applies to every priority's queue.
	SourceAge time.Duration
	RetryAge  time.Duration
	// TimerAge alarms in the same way for the timer queue, if there is one.
	TimerAge time.Duration
	// OffsetLag alarms when a Kafka consumer has been this many records behind,
	// or stuck, for LagFor.
	OffsetLag int
	LagFor    time.Duration
	// QueueDepth alarms when a RabbitMQ queue has held this many messages, or gone unread, for LagFor.
	QueueDepth int
	// IteratorAge alarms when a consumer of Kinesis or DynamoDB is this far behind.
	IteratorAge time.Duration
	// ArchiverStuck alarms when the DLQ has held letters, and none has left it, for this long.
	ArchiverStuck time.Duration
	// Outage alarms when a message has been Unavailable for this long.
	Outage time.Duration
}

func (d *draft) readAlarms() {
	s := d.fields["alarms"].section("dlq_depth", "source_age", "offset_lag", "lag_for", "queue_depth", "iterator_age", "retry_age", "archiver_stuck", "outage")
	p := d.Handling.Retry
	var rest time.Duration
	if p.OnExhausted == retry.OnExhaustedRequeue {
		// A requeued message waits in the retry queue before its next round.
		rest = max(retry.MaxOutageBackoff, p.Backoff.Wait(p.Attempts, 1))
	}
	inRetry := d.stayIn(d.Retry, rest)
	if !d.ordered {
		// During a long wait, a message is re-sent as a new one, which resets its age.
		// So an old message means that the queue is not being read. The second visibility timeout allows for a lost sandbox.
		inRetry.waiting = min(inRetry.waiting, retry.MaxOutageBackoff)
		inRetry.slowest = min(inRetry.slowest, retry.MaxOutageBackoff+2*d.Retry.Visibility)
	}
	d.Alarms = Alarms{
		DLQDepth:      s["dlq_depth"].integer(1, 1, math.MaxInt32),
		RetryAge:      d.readAge(s["retry_age"], d.Retry, inRetry),
		ArchiverStuck: d.readArchiverStuck(s["archiver_stuck"]),
		Outage:        d.readOutage(s["outage"]),
	}
	if d.queue != nil {
		d.Alarms.SourceAge = d.readAge(s["source_age"], *d.queue, d.stayIn(*d.queue, 0))
	} else {
		s["source_age"].forbid("the source is not an SQS queue")
	}
	if d.Timer != nil {
		d.Alarms.TimerAge = timerAge
	}
	d.readLag(s["offset_lag"], s["lag_for"])
	d.readQueueDepth(s["queue_depth"])
	d.readIteratorAge(s["iterator_age"])
}

// readQueueDepth reads RabbitMQ's counterpart of Kafka's lag, which has the same defaults.
func (d *draft) readQueueDepth(f *field) {
	if d.RabbitMQ == nil {
		f.forbid("the source is not RabbitMQ")
		return
	}
	d.Alarms.QueueDepth, d.Alarms.LagFor = f.integer(d.defaultLag(), 1, math.MaxInt32), d.defaultLagFor()
}

func (d *draft) defaultLag() int { return max(defaultOffsetLag, 2*d.mapping.BatchSize) }

func (d *draft) defaultLagFor() time.Duration {
	return max(alarmGrace, 2*(d.Function.Timeout+d.mapping.Window))
}

// schedule returns how long a message takes to fail every attempt, not counting outages, if each
// receive lasts at least eachReceive.
func (d *draft) schedule(eachReceive time.Duration) time.Duration {
	p := d.Handling.Retry
	p.MaxOutage = 0
	return p.WorstCase(eachReceive).Time
}

// stay is how old a failing message can get in a queue when the consumer is otherwise healthy.
// The waiting field counts only its backoff. The slowest field also assumes that each receive takes as long as it can.
type stay struct{ waiting, slowest time.Duration }

// stayIn returns the stay of a message that waits for the given time, and then fails every attempt in q.
func (d *draft) stayIn(q Queue, rest time.Duration) stay {
	return stay{rest + d.schedule(0), rest + d.schedule(q.Visibility)}
}

// readAge reads the threshold of an age alarm. It must be later than the last retry, and well before
// the queue's retention ends.
func (d *draft) readAge(f *field, q Queue, normal stay) time.Duration {
	latest := retry.UsableRetention(q.Retention).Truncate(time.Second)
	slowest := normal.slowest
	// Leave half of the retention for someone to respond to the alarm, unless the retries take longer than that.
	age := min(max(slowest, min(slowest+alarmGrace, q.Retention/2)), latest).Truncate(time.Second)
	if !f.isSet() {
		return age
	}
	age = f.duration(age, minAlarmAge, maxRetention)
	switch backoff := normal.waiting; {
	case !valid(f, d.fields["retry"], d.retention):
	case age <= backoff:
		f.refuse("%s would alarm on a message that is only in its backoff, which may last %s; raise it or leave it out",
			FormatDuration(age), FormatDuration(backoff))
	case age > latest:
		f.refuse("%s leaves no time to act before the queue deletes the message at %s; lower it to %s or less",
			FormatDuration(age), FormatDuration(q.Retention), FormatDuration(latest))
	}
	return age
}

func (d *draft) readArchiverStuck(f *field) time.Duration {
	if d.ArchiveMapping == nil {
		f.forbid("archiving is off")
		return 0
	}
	// The default allows time for one failed try and its retry.
	stuck := f.duration(max(alarmGrace, 2*d.DLQ.Visibility), minAlarmAge, maxArchiverStuck)
	if normal := d.ArchiveMapping.Window + d.plan.Archiver.Timeout; stuck <= normal && valid(d.fields["archive"]) {
		f.refuse("%s would alarm on a healthy archiver, whose interval and timeout add up to %s; raise it or leave it out",
			FormatDuration(stuck), FormatDuration(normal))
	}
	return stuck
}

func (d *draft) readOutage(f *field) time.Duration {
	free := d.Handling.Retry.MaxOutage
	outage := f.duration(max(min(alarmGrace, free/2).Truncate(time.Second), time.Second), time.Second, maxRetention)
	if longest := free + d.schedule(0); f.isSet() && outage > longest && valid(f, d.fields["retry"]) {
		f.refuse("%s is never reached, as retry.max_outage and the attempts are used up after %s; lower it",
			FormatDuration(outage), FormatDuration(longest))
	}
	return outage
}
