package sidingcdk

import (
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"

	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// period is the CloudWatch period of every metric that an alarm or a graph reads.
const period = time.Minute

const (
	sum     = "Sum"
	maximum = "Maximum"
)

// operands name the metrics in an expression.
type operands = map[string]awscloudwatch.IMetric

func metric(namespace, name, statistic string, dimensions map[string]*string) awscloudwatch.IMetric {
	return awscloudwatch.NewMetric(&awscloudwatch.MetricProps{
		Namespace:     &namespace,
		MetricName:    &name,
		Statistic:     &statistic,
		DimensionsMap: &dimensions,
		Period:        seconds(period),
	})
}

func expression(label, text string, using operands) awscloudwatch.IMetric {
	return awscloudwatch.NewMathExpression(&awscloudwatch.MathExpressionProps{
		Label:        &label,
		Expression:   &text,
		UsingMetrics: &using,
		Period:       seconds(period),
	})
}

// sidingMetric returns one of Siding's own metrics for c, which its function or the archiver emits.
func (s *Stage) sidingMetric(c plan.Consumer, name settings.Metric) awscloudwatch.IMetric {
	statistic := sum
	if name == settings.MetricOutageSeconds || name == settings.MetricBrakeSeconds {
		statistic = maximum
	}
	return metric(settings.MetricNamespace, string(name), statistic,
		map[string]*string{settings.DimensionStage: &s.plan.Stage, settings.DimensionConsumer: &c.Name})
}

func functionMetric(f plan.Function, name string) awscloudwatch.IMetric {
	return metric("AWS/Lambda", name, sum, map[string]*string{"FunctionName": &f.Name})
}

func topicMetric(t plan.Topic, name string) awscloudwatch.IMetric {
	return metric("AWS/SNS", name, sum, map[string]*string{"TopicName": &t.ResourceName})
}

// queueMetrics gives access to SQS's metrics for one queue.
type queueMetrics plan.Queue

func (q queueMetrics) visible() awscloudwatch.IMetric {
	return q.metric("ApproximateNumberOfMessagesVisible", maximum)
}

func (q queueMetrics) inFlight() awscloudwatch.IMetric {
	return q.metric("ApproximateNumberOfMessagesNotVisible", maximum)
}

func (q queueMetrics) age() awscloudwatch.IMetric {
	return q.metric("ApproximateAgeOfOldestMessage", maximum)
}

func (q queueMetrics) deleted() awscloudwatch.IMetric {
	return q.metric("NumberOfMessagesDeleted", sum)
}

func (q queueMetrics) metric(name, statistic string) awscloudwatch.IMetric {
	return metric("AWS/SQS", name, statistic, map[string]*string{"QueueName": &q.Name})
}
