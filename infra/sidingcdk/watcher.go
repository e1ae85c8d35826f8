package sidingcdk

import (
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

const watcherID = "Watcher"

// addWatcher creates the watcher function and its mappings, which report Kafka records that are too large for Lambda. The
// watcher does not share its role or its Kafka consumer groups with any consumer.
func (s *Stage) addWatcher(w plan.Watcher) {
	scope := constructs.NewConstruct(s.Construct, new(watcherID))
	var sources []kafkaSource
	for _, t := range w.Topics {
		sources = append(sources, kafkaSource{s, t.KafkaSource, s.kafkaTopic(t.KafkaSource)})
	}
	s.Watcher = s.newFunction(scope, w.Function)
	allowKafkaPollers(s.Watcher.Role(), sources...)
	destination := s.failureDestination(s.Watcher.Role())
	for i, t := range w.Topics {
		props := sources[i].mappingProps()
		props.DestinationConfig = destination
		mapping := s.newMapping(scope, s.Watcher, "Mapping"+t.ID, t.Mapping, props)
		if t.OnOwnCluster() {
			mapping.Node().AddDependency(s.Consumers[t.Consumer].Construct.Node().FindChild(new("Topic")))
		}
	}
	s.panels = append(s.panels, panel{w.Function.Name, s.newAlarms(scope, w.Function.Name, s.watcherAlarms(w.Function)), functionGraph(w.Function)})
}

func (s *Stage) watcherAlarms(f plan.Function) []alarm {
	list := "aws lambda list-event-source-mappings --function-name " + f.Name
	return []alarm{twiceInARow(alarm{
		kind:   "poller",
		metric: s.sidingMetric(plan.Consumer{Name: settings.WatcherName}, settings.MetricPollerProblems),
		what:   "A Kafka topic is not being watched for records that are too large for Lambda. Its consumers are not affected.",
		next:   list,
		then:   "See that the brokers' ACLs allow the groups that start with " + f.Name + "-.",
	}), {
		kind:      "unsaved",
		metric:    functionMetric(f, "DestinationDeliveryFailures"),
		threshold: 1,
		what:      "Lambda skipped a Kafka record, and could not write it to the stage's failure bucket. It has no letter, and is only in its topic.",
		next:      list,
		then:      "See that the cluster's subnets can reach S3.",
	}}
}
