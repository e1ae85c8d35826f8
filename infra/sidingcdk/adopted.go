package sidingcdk

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// importAdopted imports the existing queues of each adopted DLQ. It returns a construct for each DLQ, in the plan's order.
func (s *Stage) importAdopted(scope constructs.Construct) (made []constructs.Construct) {
	for _, a := range s.plan.Adopted {
		construct := constructs.NewConstruct(scope, &a.Name)
		s.queues[a.DLQ.Name] = awssqs.Queue_FromQueueArn(construct, new("AdoptedDLQ"), &a.ARN)
		if a.ReplayToARN != "" {
			s.queues[a.ReplayTo.Name] = awssqs.Queue_FromQueueArn(construct, new("ReplayTo"), &a.ReplayToARN)
		}
		made = append(made, construct)
	}
	return made
}

// connectAdopted gives each adopted DLQ its mapping to the archiver, alarms, dashboard row and manifest entry.
func (s *Stage) connectAdopted(scope constructs.Construct, imported []constructs.Construct) {
	for i, a := range s.plan.Adopted {
		construct := imported[i]
		// The mapping's id comes from the queue's name, not the consumer's. Otherwise renaming the consumer would create a
		// second mapping between the same queue and function, which Lambda refuses.
		tag(newQueueMapping(scope, "Adopted-"+a.DLQ.Name, s.Archiver, s.queues[a.DLQ.Name], a.Mapping), a.Tags)
		c := plan.Consumer{Name: a.Name, DLQ: a.DLQ, ArchiveMapping: &a.Mapping, Alarms: a.Alarms}
		alarms := s.newAlarms(construct, settings.ResourceName(s.plan.Stage, a.Name), s.archivedAlarms(&Consumer{plan: c}))
		s.panels = append(s.panels, panel{a.Name, alarms, graph("Letters", []awscloudwatch.IMetric{
			s.sidingMetric(c, settings.MetricArchived), s.sidingMetric(c, settings.MetricArchiveFailed), queueMetrics(a.DLQ).visible(),
		})})
		s.addManifest(construct, settings.ConsumerParameter(s.plan.Stage, a.Name))
		tag(construct, a.Tags)
	}
}

// adoptedArchiverStatements let the archiver read the adopted DLQs, and record that a replayed message failed again.
func (s *Stage) adoptedArchiverStatements() (all []statement) {
	for _, a := range s.plan.Adopted {
		all = append(all,
			allow(mappingActions, a.ARN),
			s.onKey(a.KMSKeyARN, []string{kmsDecrypt}, "sqs"),
			s.onRows([]string{"dynamodb:BatchWriteItem"}, settings.OutcomeRows.Pattern(anyConsumer), settings.ChangeRows.Pattern(anyConsumer)),
			s.onRows([]string{"dynamodb:PutItem"}, settings.ReturnRows.Pattern(anyConsumer)))
	}
	return all
}

// adoptedReadOnlyStatements let the CLI count the messages in the adopted DLQs and in their sources.
func (s *Stage) adoptedReadOnlyStatements() (all []statement) {
	for _, a := range s.plan.Adopted {
		all = append(all, allow(measureActions, a.ARN, a.ReplayToARN))
	}
	return all
}

// adoptedOperatorStatements let the CLI replay the adopted DLQs' letters.
func (s *Stage) adoptedOperatorStatements() (all []statement) {
	for _, a := range s.plan.Adopted {
		if a.ReplayToARN != "" {
			all = append(all,
				allow(sendActions, a.ReplayToARN),
				s.onKey(a.KMSKeyARN, []string{kmsDecrypt, kmsEncrypt}, "sqs"),
				s.onRows([]string{"dynamodb:PutItem"}, settings.SentRows.Pattern(anyConsumer)))
		}
	}
	return all
}
