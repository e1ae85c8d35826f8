package sidingcdk

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"

	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// pollerAlarm fires when two scheduled checks in a row find that a broker's mapping has a problem.
func (s *Stage) pollerAlarm(c plan.Consumer) alarm {
	cause := "unable to reach or log in to the broker"
	if c.Stream != nil {
		cause = "paused or unable to read, while the stream deletes records at " + plan.FormatDuration(c.Stream.Retention)
	}
	return twiceInARow(alarm{
		kind:   "poller",
		metric: s.sidingMetric(c, settings.MetricPollerProblems),
		what:   fmt.Sprintf("Lambda keeps reporting a problem with the poller of %s, which may be %s.", c.Name, cause),
		next:   s.statusCommand(),
	})
}

// twiceInARow sets an alarm to fire only after two consecutive scheduled checks by the archiver have found a problem.
func twiceInARow(a alarm) alarm {
	a.threshold, a.lasting, a.within = 1, 2*period, 2*scheduleInterval+defaultLookback
	return a
}

// allowPollerChecks lets the archiver read the state of the brokers' mappings.
func (s *Stage) allowPollerChecks() {
	if len(s.plan.ArchiverSettings(s.at).BrokerConsumers) == 0 {
		return
	}
	grant(s.Archiver.Role(), allow([]string{"lambda:ListEventSourceMappings"}, "*"))
	exemptWildcards(s.Archiver.Role(), anyResource("ListEventSourceMappings takes no resource."))
}

// meteredQueueName matches the names for which Amazon MQ publishes metrics.
var meteredQueueName = regexp.MustCompile(`^[!-~]+$`)

// alarms returns one alarm. It fires when the queue is too deep, or when the queue has messages and nothing is reading it.
func (r rabbitMQSource) alarms(c plan.Consumer) []alarm {
	depth := r.depth()
	if depth == nil {
		return nil
	}
	signs := fmt.Sprintf("IF(depth >= %d, 1, 0) + IF(depth > 0, 1, 0) * IF(FILL(invocations, 0) > 0, 0, 1)", c.Alarms.QueueDepth)
	return []alarm{{
		kind:      "queue-depth",
		metric:    expression("Signs of a backlog", signs, operands{"depth": depth, "invocations": functionMetric(c.Function, "Invocations")}),
		threshold: 1,
		lasting:   c.Alarms.LagFor,
		// Look further back, as the depth metric arrives late and the newest minutes look healthy without it.
		within: c.Alarms.LagFor + defaultLookback,
		what: fmt.Sprintf("For %s, the RabbitMQ queue of %s has held %d or more messages, or has held some and not been read.",
			plan.FormatDuration(c.Alarms.LagFor), c.Name, c.Alarms.QueueDepth),
		next: r.stage.statusCommand(),
	}}
}

func (r rabbitMQSource) graphs(plan.Consumer) []awscloudwatch.IWidget {
	if depth := r.depth(); depth != nil {
		return []awscloudwatch.IWidget{graph("Messages in the RabbitMQ queue", []awscloudwatch.IMetric{depth})}
	}
	return nil
}

// depth returns Amazon MQ's metric for the number of messages in the queue, or nil if there is no such metric.
func (r rabbitMQSource) depth() awscloudwatch.IMetric {
	if !meteredQueueName.MatchString(r.Queue) {
		return nil
	}
	broker := strings.Split(r.BrokerARN, ":")[6]
	return metric("AWS/AmazonMQ", "MessageCount", maximum, map[string]*string{"Broker": &broker, "VirtualHost": &r.VirtualHost, "Queue": &r.Queue})
}
