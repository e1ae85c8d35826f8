package sidingcdk

import (
	"fmt"

	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// archivedAlarms returns the alarms for a DLQ that the archiver drains. Such a DLQ is usually empty, so new letters are
// detected from Siding's own metrics and not from its depth.
func (s *Stage) archivedAlarms(c *Consumer) []alarm {
	p := c.plan
	flags := fmt.Sprintf(" --stage %s --consumer %s", s.plan.Stage, p.Name)
	return []alarm{
		depthAlarm(p, s.statusCommand()),
		// Both metrics are needed. The archiver's metric is the only one that counts messages moved by a redrive policy. The
		// consumer's metric is the only one that counts letters while the archiver is down.
		lettersAlarm(p, "FILL(sent, 0) + FILL(archived, 0)", operands{
			"sent":     s.sidingMetric(p, settings.MetricDeadLettered),
			"archived": s.sidingMetric(p, settings.MetricArchived),
		}, "siding groups"+flags+" --since 1h", "Once the cause is fixed: siding replay"+flags+" --cause CAUSE"),
		stuckAlarm("archiver-stuck", p.DLQ, "letters", p.Alarms.ArchiverStuck, s.plan.Archiver),
		{
			// This catches one letter that keeps failing while others are archived.
			// Such a letter is tried once per visibility timeout.
			kind:      "archive-failing",
			metric:    s.sidingMetric(p, settings.MetricArchiveFailed),
			threshold: 1,
			lasting:   3 * period,
			within:    3*p.DLQ.Visibility + defaultLookback,
			what:      fmt.Sprintf("The archiver keeps failing to store letters from %s.", p.DLQ.Name),
			next:      tailCommand(s.plan.Archiver),
		},
	}
}

// unarchivedAlarms returns the alarms for a DLQ that is not archived, so that its letters stay in it. An old letter may keep
// the depth alarm on, so a second alarm detects new letters.
func (s *Stage) unarchivedAlarms(c *Consumer) []alarm {
	p, dlq := c.plan, queueMetrics(c.plan.DLQ)
	peek := "aws sqs receive-message --visibility-timeout 0 --queue-url " + *c.DLQ.QueueUrl()
	// If a redrive policy moves a message to the DLQ, the only sign is that the queue grows. A missing data point is filled
	// with the previous value. If it were filled with zero, the next point would look like growth.
	const grew = "IF(DIFF(FILL(visible, REPEAT) + FILL(inFlight, REPEAT)) > 0, 1, 0)"
	// An idle queue has no earlier data point to compare with. So its first letter is detected by the age of the oldest
	// message, which is low but not zero. SQS may take 15 minutes to report that age.
	const began = "IF(FILL(age, 0) > 0, 1, 0) - IF(FILL(age, 0) > 1200, 1, 0)"
	return []alarm{
		depthAlarm(p, peek),
		lettersAlarm(p, "FILL(sent, 0) + "+grew+" + "+began, operands{
			"age":      dlq.age(),
			"sent":     s.sidingMetric(p, settings.MetricDeadLettered),
			"visible":  dlq.visible(),
			"inFlight": dlq.inFlight(),
		}, peek, ""),
	}
}

func depthAlarm(p plan.Consumer, next string) alarm {
	return alarm{
		kind:      "dlq-depth",
		metric:    queueMetrics(p.DLQ).visible(),
		threshold: float64(p.Alarms.DLQDepth),
		what: fmt.Sprintf("The depth of %s has reached %d. SQS deletes a letter that stays there for %s.",
			p.DLQ.Name, p.Alarms.DLQDepth, plan.FormatDuration(p.DLQ.Retention)),
		next: next,
	}
}

func lettersAlarm(p plan.Consumer, arrivals string, using operands, next, then string) alarm {
	return alarm{
		kind:      "letters",
		metric:    expression("Signs of new letters", arrivals, using),
		threshold: 1,
		what:      fmt.Sprintf("Messages for %s are being dead-lettered.", p.Name),
		next:      next,
		then:      then,
	}
}
