package sidingcdk

import (
	"fmt"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"

	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// alarms returns the alarm that fires when the consumer is far behind or stuck. The alarm counts the minutes in which batches
// fail, as well as the minutes with high lag. Lag alone would miss a stuck consumer, because Lambda reports lag only when a
// batch finishes, and a stuck partition with little traffic has little lag.
func (k kafkaSource) alarms(c plan.Consumer) []alarm {
	using := operands{
		"lag":      pollerLag(c),
		"errors":   functionMetric(c.Function, "Errors"),
		"handOffs": k.stage.sidingMetric(c, settings.MetricHandOffFailed),
	}
	signs := fmt.Sprintf("(lag >= %d) + (errors > 0) + (handOffs > 0)", c.Alarms.OffsetLag)
	if lag := k.mskLag(); lag != nil {
		using["mskLag"] = lag
		// MSK reports lag even when the poller is not running.
		// A lag of 1 is ignored, as it may be only a transaction marker, which consumers never receive.
		signs += fmt.Sprintf(" + (mskLag >= %d) + (mskLag > 1) * (DIFF(mskLag) >= 0)", c.Alarms.OffsetLag)
	}
	return []alarm{{
		kind:      "offset-lag",
		metric:    expression("Signs of lag", signs, using),
		threshold: 1,
		lasting:   c.Alarms.LagFor,
		within:    c.Alarms.LagFor,
		what: fmt.Sprintf("For %s, %s has been %d or more records behind on topic %s, or stuck on a partition. Kafka deletes records at the topic's retention, read or not.",
			plan.FormatDuration(c.Alarms.LagFor), c.Name, c.Alarms.OffsetLag, k.Topic),
		next: tailCommand(c.Function),
		then: "If that is silent, see whether the poller is paused or cannot connect: aws lambda list-event-source-mappings --function-name " + c.Function.Name,
	}}
}

func (k kafkaSource) graphs(c plan.Consumer) []awscloudwatch.IWidget {
	metrics := []awscloudwatch.IMetric{pollerLag(c)}
	if lag := k.mskLag(); lag != nil {
		metrics = append(metrics, lag)
	}
	return []awscloudwatch.IWidget{graph("Offset lag, in records", metrics)}
}

func pollerLag(c plan.Consumer) awscloudwatch.IMetric {
	return metric("AWS/Lambda", "OffsetLag", maximum, map[string]*string{"FunctionName": &c.Function.Name})
}

// mskLag returns MSK's metric for the lag of the slowest partition.
// It returns nil for a self-managed cluster, and for a group with a colon in its name, as MSK has no metric for those.
func (k kafkaSource) mskLag() awscloudwatch.IMetric {
	var cluster string
	switch {
	case strings.Contains(k.GroupID, ":"):
		return nil
	case k.OnOwnCluster():
		cluster = k.stage.plan.Cluster.Name
	case k.ClusterARN != "":
		cluster = strings.Split(k.ClusterARN, "/")[1]
	default:
		return nil
	}
	return metric("AWS/Kafka", "MaxOffsetLag", maximum,
		map[string]*string{"Cluster Name": &cluster, "Consumer Group": &k.GroupID, "Topic": &k.Topic})
}
