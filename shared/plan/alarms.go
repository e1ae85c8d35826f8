package plan

import (
	"math"
	"time"

	"github.com/siding-dlq/siding/shared/retry"
)

const (
	// alarmPatience is how long trouble may last before it wakes someone.
	alarmPatience = 15 * time.Minute
	// minAlarmAge is the period of SQS's metrics.
	minAlarmAge = time.Minute
	// maxArchiverStuck is within what retries leave of a redriven message's retention.
	maxArchiverStuck = day
	defaultOffsetLag = 10000
	// maxLagFor is well within the day that a CloudWatch alarm can look back.
	maxLagFor = 6 * time.Hour
)

func (d *draft) readAlarms() {
	s := d.own["alarms"].section("dlq_depth", "source_age", "offset_lag", "lag_for", "retry_age", "archiver_stuck", "outage")
	p := d.Handling.Retry
	var rest time.Duration
	if p.OnExhausted == retry.OnExhaustedRequeue {
		// A requeued message waits in the retry queue before its next round.
		rest = max(retry.MaxOutageBackoff, p.Backoff.Wait(p.Attempts, 1))
	}
	d.Alarms = Alarms{
		DLQDepth:      s["dlq_depth"].integer(1, 1, math.MaxInt32),
		RetryAge:      d.readAge(s["retry_age"], d.Retry, rest),
		ArchiverStuck: d.readArchiverStuck(s["archiver_stuck"]),
		Outage:        d.readOutage(s["outage"]),
	}
	if d.queue != nil {
		d.Alarms.SourceAge = d.readAge(s["source_age"], *d.queue, 0)
	} else {
		s["source_age"].forbid("the source is not an SQS queue")
	}
	if d.Timer != nil {
		d.Alarms.TimerAge = timerAge
	}
	d.readLag(s["offset_lag"], s["lag_for"])
}

func (d *draft) readLag(records, lasting *field) {
	if d.Kafka == nil {
		records.forbid("the source is not Kafka")
		lasting.forbid("the source is not Kafka")
		return
	}
	d.Alarms.OffsetLag = records.integer(max(defaultOffsetLag, 2*d.mapping.BatchSize), 1, math.MaxInt32)
	d.Alarms.LagFor = lasting.duration(max(alarmPatience, 2*(d.Function.Timeout+d.mapping.Window)), minAlarmAge, maxLagFor)
}

// schedule is how long a message takes to fail every attempt, outages aside,
// if each receive lasts at least the given time.
func (d *draft) schedule(eachReceive time.Duration) time.Duration {
	p := d.Handling.Retry
	p.MaxOutage = 0
	return p.WorstCase(eachReceive).Time
}

// readAge puts an age alarm after the retry schedule and well before retention.
func (d *draft) readAge(f *field, q Queue, rest time.Duration) time.Duration {
	latest := retry.UsableRetention(q.Retention).Truncate(time.Second)
	slowest := rest + d.schedule(q.Visibility)
	// Half the retention is left to act in, unless the schedule itself is longer.
	age := min(max(slowest, min(slowest+alarmPatience, q.Retention/2)), latest).Truncate(time.Second)
	if !f.isSet() {
		return age
	}
	age = f.duration(age, minAlarmAge, maxRetention)
	switch backoff := rest + d.schedule(0); {
	case !sound(f, d.own["retry"], d.retention):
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
	// By default one failed try, and the next, are let pass.
	stuck := f.duration(max(alarmPatience, 2*d.DLQ.Visibility), minAlarmAge, maxArchiverStuck)
	if usual := d.ArchiveMapping.Window + d.plan.Archiver.Timeout; stuck <= usual && sound(d.own["archive"]) {
		f.refuse("%s would alarm on a healthy archiver, whose interval and timeout add up to %s; raise it or leave it out",
			FormatDuration(stuck), FormatDuration(usual))
	}
	return stuck
}

func (d *draft) readOutage(f *field) time.Duration {
	free := d.Handling.Retry.MaxOutage
	outage := f.duration(max(min(alarmPatience, free/2).Truncate(time.Second), time.Second), time.Second, maxRetention)
	if longest := free + d.schedule(0); f.isSet() && outage > longest && sound(f, d.own["retry"]) {
		f.refuse("%s is never reached, as retry.max_outage and the attempts are used up after %s; lower it",
			FormatDuration(outage), FormatDuration(longest))
	}
	return outage
}
