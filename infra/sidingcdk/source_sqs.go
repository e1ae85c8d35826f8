package sidingcdk

import "github.com/siding-dlq/siding/shared/plan"

// sqsSource is an SQS queue. It adds only alarms, because its mappings and permissions are created along with the other queues'.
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
