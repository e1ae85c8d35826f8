package sidingcdk

import "github.com/siding-dlq/siding/shared/plan"

// sqsSource is an SQS queue. It adds only alarms. Its mappings and permissions are created by the code that handles all of a
// consumer's queues.
type sqsSource struct {
	baseSource
	stage *Stage
}

func (q sqsSource) alarms(c plan.Consumer) []alarm {
	all := []alarm{q.stage.ageAlarm("source-age", c.SQS.Queue, c.Alarms.SourceAge)}
	for _, level := range c.SQS.Levels {
		all = append(all, q.stage.ageAlarm("source-age-"+level.Priority, level.Queue, c.Alarms.SourceAge))
	}
	return all
}
