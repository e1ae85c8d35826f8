package sidingcdk

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatchactions"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// defaultLookback is how far back an alarm looks for a breaching minute. Metrics arrive late, so the
// newest minute alone would often be empty.
const defaultLookback = 5 * time.Minute

// Alarms are keyed by their names in CloudWatch.
type Alarms = map[string]awscloudwatch.Alarm

// alarm describes a CloudWatch alarm. To give every consumer a new alarm, list it in consumerAlarms.
type alarm struct {
	kind      string
	metric    awscloudwatch.IMetric
	threshold float64
	// The alarm fires when metric is at or over threshold for a total time of `lasting`, in a window of length `within`.
	// If `lasting` is not set, it is one period. If `within` is not set, it is defaultLookback.
	lasting, within time.Duration
	// `what` describes the problem, and `next` is the command to run. Both go in the alarm's description.
	what, next string
	// `then` is an optional further step.
	then string
}

func (s *Stage) newAlarms(scope constructs.Construct, prefix string, alarms []alarm) Alarms {
	periods := func(d time.Duration) *float64 { return new(math.Ceil(float64(d) / float64(period))) }
	notify := awscloudwatchactions.NewSnsAction(s.AlarmTopic)
	made := Alarms{}
	for _, a := range alarms {
		name := prefix + "-" + a.kind
		created := awscloudwatch.NewAlarm(scope, new("Alarm-"+a.kind), &awscloudwatch.AlarmProps{
			AlarmName:          &name,
			AlarmDescription:   new(strings.TrimSpace(a.what + " Next, run: " + a.next + "\n" + a.then)),
			Metric:             a.metric,
			Threshold:          &a.threshold,
			ComparisonOperator: awscloudwatch.ComparisonOperator_GREATER_THAN_OR_EQUAL_TO_THRESHOLD,
			DatapointsToAlarm:  periods(cmp.Or(a.lasting, period)),
			EvaluationPeriods:  periods(cmp.Or(a.within, defaultLookback)),
			// Idle queues and functions report nothing.
			TreatMissingData: awscloudwatch.TreatMissingData_NOT_BREACHING,
		})
		created.AddAlarmAction(notify)
		created.AddOkAction(notify)
		if s.alarmEmail != nil {
			// A new alarm sends an OK notification at once. Subscribe the address after the alarms exist, so it is not sent
			// those.
			s.alarmEmail.Node().AddDependency(created)
		}
		made[name] = created
	}
	return made
}

func (s *Stage) consumerAlarms(c *Consumer) []alarm {
	p := c.plan
	alarms := s.unarchivedAlarms
	if p.ArchiveMapping != nil {
		alarms = s.archivedAlarms
	}
	all := append(alarms(c), s.sourceOf(p.Broker()).alarms(p)...)
	if p.Broker() != nil {
		all = append(all, s.pollerAlarm(p))
	}
	if p.Timer != nil {
		all = append(all, s.timerAlarms(p)...)
	}
	all = append(all, s.ageAlarm("retry-age", p.Retry, p.Alarms.RetryAge), s.outageAlarm(p))
	return append(all, s.functionAlarms(p.Function, "If every invocation fails, stop them while you fix it: "+s.pauseCommand(p))...)
}

// brakeAlarmAfter is how long messages may be held before the outage alarm fires. It is short because a bad deploy looks like
// an outage. Held messages produce no letters, so no other alarm would report that deploy.
const brakeAlarmAfter = 2 * time.Minute

// outageAlarm fires on an outage that the handler declares or that the brake detects.
// One alarm covers both, because the largest stage is already close to the limit of 500 resources in a stack.
func (s *Stage) outageAlarm(p plan.Consumer) alarm {
	a := alarm{
		kind:      "outage",
		metric:    s.sidingMetric(p, settings.MetricOutageSeconds),
		threshold: p.Alarms.Outage.Seconds(),
		// The metrics have no data between retries, and the alarm must stay on through those gaps.
		within: settings.LongestOutageGap + defaultLookback,
		what:   fmt.Sprintf("The handler of %s has reported a dependency as unavailable for %s or more.", p.Name, plan.FormatDuration(p.Alarms.Outage)),
		next:   tailCommand(p.Function),
		then:   "To keep messages waiting until it is back: " + s.pauseCommand(p),
	}
	if p.Handling.Retry.Brake == 0 {
		return a
	}
	// Both metrics are in whole seconds, so "greater than n-1" means "at least n".
	either := fmt.Sprintf("IF(FILL(declared, 0) > %.0f, 1, 0) + IF(FILL(braked, 0) > %.0f, 1, 0)", math.Ceil(a.threshold)-1, brakeAlarmAfter.Seconds()-1)
	a.metric = expression("Signs of an outage", either, operands{"declared": a.metric, "braked": s.sidingMetric(p, settings.MetricBrakeSeconds)})
	a.threshold, a.next = 1, s.statusCommand()
	a.what = fmt.Sprintf("Several messages of %s have been held for %s or more, or its handler has reported an outage for %s. A dependency is down, or a deploy is bad.",
		p.Name, plan.FormatDuration(brakeAlarmAfter), plan.FormatDuration(p.Alarms.Outage))
	behind := ""
	if p.Retry.FIFO {
		behind = " Healthy messages wait behind the held ones of their key."
	}
	a.then = fmt.Sprintf("It shows each cause, since when, how many wait and when they become letters. Fix the cause or roll back, and they run by themselves.%s\n"+
		"If the messages themselves are bad, return consumer.RetryAfter for that error, and let them become letters: siding resume --stage %s %s\n"+
		"To keep messages waiting for longer: %s", behind, s.plan.Stage, p.Name, s.pauseCommand(p))
	return a
}

// stuckAlarm fires when a queue has messages, but none has been deleted for the given time. An age alarm would miss this,
// because SQS's age metric leaves out messages that keep failing. A depth alarm would fire falsely, because a busy queue is
// never empty.
func stuckAlarm(kind string, q plan.Queue, holds string, lasting time.Duration, reader plan.Function) alarm {
	m := queueMetrics(q)
	return alarm{
		kind: kind,
		// Do not use FILL here. It would count a minute as healthy when its data is only late.
		metric: expression("Held, and none left", "IF((visible + inFlight) > 0, 1, 0) - deleted",
			operands{"visible": m.visible(), "inFlight": m.inFlight(), "deleted": m.deleted()}),
		threshold: 1,
		lasting:   lasting,
		within:    lasting,
		what:      fmt.Sprintf("For %s, %s has held %s and none has left it.", plan.FormatDuration(lasting), q.Name, holds),
		next:      tailCommand(reader),
	}
}

func (s *Stage) timerAlarms(p plan.Consumer) []alarm {
	late := s.ageAlarm("timer-age", *p.Timer, p.Alarms.TimerAge)
	late.what, late.next = fmt.Sprintf("The timer is behind on %s, so delayed messages will be late.", p.Timer.Name), tailCommand(*s.plan.Timer)
	return []alarm{late, stuckAlarm("timer-stuck", *p.Timer, "messages that are due", p.Alarms.TimerAge, *s.plan.Timer)}
}

// undeliveredAlarm fires when SNS could deliver a message neither to a subscriber's queue nor to its DLQ. That is the only way
// in which a topic can lose a message.
func (s *Stage) undeliveredAlarm(t plan.Topic) alarm {
	return alarm{
		kind:      "undelivered",
		metric:    topicMetric(t, "NumberOfNotificationsFailedToRedriveToDlq"),
		threshold: 1,
		what:      fmt.Sprintf("%s has dropped messages, as neither a subscriber's queue nor its DLQ would take them.", t.ResourceName),
		next:      "aws sns list-subscriptions-by-topic --topic-arn " + s.at.TopicARNPrefix + t.ResourceName,
		then:      "See that the policies of those queues, and of any KMS key, let sns.amazonaws.com in.",
	}
}

// serverErrorAlarm fires when the publish function keeps answering 5xx. Those answers do not count as
// Lambda errors.
func serverErrorAlarm(f plan.Function) alarm {
	return alarm{
		kind:      "5xx",
		metric:    functionMetric(f, "Url5xxCount"),
		threshold: 1,
		// Callers see the error and can retry, so one bad minute is tolerated.
		lasting: 3 * period,
		within:  3 * defaultLookback,
		what:    fmt.Sprintf("%s keeps answering that it could not send a message.", f.Name),
		next:    tailCommand(f),
	}
}

func (s *Stage) ageAlarm(kind string, q plan.Queue, age time.Duration) alarm {
	return alarm{
		kind:      kind,
		metric:    queueMetrics(q).age(),
		threshold: age.Seconds(),
		what:      fmt.Sprintf("A message has waited in %s for %s or more. SQS deletes it at %s.", q.Name, plan.FormatDuration(age), plan.FormatDuration(q.Retention)),
		next:      s.statusCommand(),
	}
}

func (s *Stage) functionAlarms(f plan.Function, afterErrors string) []alarm {
	return []alarm{
		{
			kind:      "errors",
			metric:    functionMetric(f, "Errors"),
			threshold: 1,
			// Lambda timestamps an error with the start of its invocation, so look back a whole timeout further.
			within: f.Timeout + defaultLookback,
			what:   fmt.Sprintf("An invocation of %s failed as a whole: it crashed, timed out or could not start.", f.Name),
			next:   tailCommand(f),
			then:   afterErrors,
		},
		{
			kind:      "throttles",
			metric:    functionMetric(f, "Throttles"),
			threshold: 1,
			// A brief throttle only delays messages. A throttled batch may stay invisible for minutes, so the
			// breaching minutes need not be adjacent.
			lasting: 3 * period,
			within:  30 * time.Minute,
			what:    fmt.Sprintf("Lambda keeps throttling %s: the account or the function is out of concurrency.", f.Name),
			next:    s.statusCommand(),
		},
	}
}

func (s *Stage) statusCommand() string { return "siding status --stage " + s.plan.Stage }

func (s *Stage) pauseCommand(c plan.Consumer) string {
	return "siding pause --stage " + s.plan.Stage + " " + c.Name
}

func tailCommand(f plan.Function) string { return "aws logs tail " + logGroupOf(f) + " --since 1h" }
