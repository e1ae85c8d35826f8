package sidingcdk

import (
	"fmt"

	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"

	"github.com/siding-dlq/siding/shared/plan"
)

// streamSource is what Kinesis and DynamoDB Streams have in common.
type streamSource struct {
	baseSource
	stage *Stage
	plan.StreamSource
}

// streamARN returns the ARN that a stream's mapping reads.
func (s *Stage) streamARN(source plan.StreamSource) string {
	switch {
	case source.TableOf != "":
		return *s.Consumers[source.TableOf].Table.TableStreamArn()
	case source.Name != "":
		return s.arn("kinesis", "stream/"+source.Name)
	default:
		return source.ARN
	}
}

// addMapping creates a mapping that gives up on a record only if it is too old or too large.
// Lambda then writes the record to the failure bucket. The read statements let Lambda's poller read the stream.
func (t streamSource) addMapping(c *Consumer, arn string, read ...statement) {
	s, role := t.stage, c.Function.Role()
	grant(role, read...)
	props := &awslambda.CfnEventSourceMappingProps{
		EventSourceArn:        &arn,
		StartingPosition:      new("TRIM_HORIZON"),
		FunctionResponseTypes: jsii.Strings("ReportBatchItemFailures"),
		// Split a batch that fails, as a batch of Kinesis aggregates can hold more messages than fit in the function's memory.
		BisectBatchOnFunctionError: true,
		MaximumRetryAttempts:       new(-1.0),
		MaximumRecordAgeInSeconds:  new(t.MaxAge.Seconds()),
		DestinationConfig:          s.failureDestination(role),
		MetricsConfig:              &awslambda.CfnEventSourceMapping_MetricsConfigProperty{Metrics: jsii.Strings("EventCount")},
	}
	if !t.Start.IsZero() {
		props.StartingPosition, props.StartingPositionTimestamp = new("AT_TIMESTAMP"), new(float64(t.Start.Unix()))
	}
	c.streamMapping = s.newMapping(c.Construct, c.Function, "StreamMapping", t.Mapping, props)
}

func (t streamSource) alarms(c plan.Consumer) []alarm {
	ofMapping := func(name string) awscloudwatch.IMetric {
		return metric("AWS/Lambda", name, sum, map[string]*string{"EventSourceMappingUUID": t.stage.Consumers[c.Name].streamMapping.Ref()})
	}
	return []alarm{{
		kind:      "iterator-age",
		metric:    iteratorAge(c),
		threshold: float64(c.Alarms.IteratorAge.Milliseconds()),
		what: fmt.Sprintf("%s is %s or more behind on its stream. Lambda gives up on a record at %s, and the stream deletes it at %s.",
			c.Name, plan.FormatDuration(c.Alarms.IteratorAge), plan.FormatDuration(t.MaxAge), plan.FormatDuration(t.Retention)),
		next: tailCommand(c.Function),
	}, {
		kind: "skipped",
		metric: expression("Records given up on", "FILL(saved, 0) + FILL(dropped, 0) + FILL(unsaved, 0)", operands{
			"saved":   ofMapping("OnFailureDestinationDeliveredEventCount"),
			"dropped": ofMapping("DroppedEventCount"),
			"unsaved": functionMetric(c.Function, "DestinationDeliveryFailures"),
		}),
		threshold: 1,
		what:      fmt.Sprintf("Lambda gave up on records of %s that were too old or too large. They become letters, and later records have run before them.", c.Name),
		next:      t.stage.statusCommand(),
		then:      "If the function's DestinationDeliveryFailures metric is above zero, that write failed, and the records are only in the stream.",
	}}
}

func (streamSource) graphs(c plan.Consumer) []awscloudwatch.IWidget {
	return []awscloudwatch.IWidget{graph("Iterator age, in milliseconds", []awscloudwatch.IMetric{iteratorAge(c)})}
}

func iteratorAge(c plan.Consumer) awscloudwatch.IMetric {
	return metric("AWS/Lambda", "IteratorAge", maximum, map[string]*string{"FunctionName": &c.Function.Name})
}
