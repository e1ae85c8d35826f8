package sidingcdk

import (
	"maps"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawscloudwatch"

	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// A dashboard is this many units wide.
const dashboardWidth = 24.0

// panel is the dashboard row of a topic, or of one of Siding's own functions.
type panel struct {
	title  string
	alarms Alarms
	graph  awscloudwatch.IWidget
}

// addDashboard creates the dashboard: each consumer's alarms and graphs, followed by s.panels.
func (s *Stage) addDashboard() {
	s.Dashboard = awscloudwatch.NewDashboard(s.Construct, new("Dashboard"), &awscloudwatch.DashboardProps{
		// Dashboards are global, and one stage may be deployed to several regions.
		DashboardName: new(settings.ResourceName(s.plan.Stage, *s.Stack.Region())),
	})
	for _, c := range s.plan.Consumers {
		s.Dashboard.AddWidgets(s.alarmPanel(c.Name, s.Consumers[c.Name].Alarms))
		s.Dashboard.AddWidgets(s.consumerGraphs(c)...)
	}
	for _, p := range s.panels {
		s.Dashboard.AddWidgets(s.alarmPanel(p.title, p.alarms))
		s.Dashboard.AddWidgets(p.graph)
	}
}

func (s *Stage) consumerGraphs(c plan.Consumer) []awscloudwatch.IWidget {
	own := func(names ...settings.Metric) (metrics []awscloudwatch.IMetric) {
		for _, name := range names {
			metrics = append(metrics, s.sidingMetric(c, name))
		}
		return metrics
	}
	var depths, ages []awscloudwatch.IMetric
	for _, q := range s.plan.QueuesOf(c) {
		m := queueMetrics(q.Queue)
		depths, ages = append(depths, m.visible(), m.inFlight()), append(ages, m.age())
	}
	graphs := []awscloudwatch.IWidget{
		graph("Runs", own(settings.MetricHandled, settings.MetricFailed, settings.MetricCrashed, settings.MetricUnavailable, settings.MetricHeld, settings.MetricRequeued)),
		graph("Letters", own(settings.MetricDeadLettered, settings.MetricArchived, settings.MetricDiscarded)),
		graph("Failed hand-offs", own(settings.MetricHandOffFailed, settings.MetricArchiveFailed)),
		graph("Messages waiting and in flight", depths),
		graph("Oldest message and longest outage, in seconds", append(ages, own(settings.MetricOutageSeconds, settings.MetricBrakeSeconds)...)),
		functionGraph(c.Function),
	}
	return append(graphs, s.sourceOf(c.Broker()).graphs(c)...)
}

func functionGraph(f plan.Function) awscloudwatch.IWidget {
	return graph("Function", []awscloudwatch.IMetric{
		functionMetric(f, "Invocations"), functionMetric(f, "Errors"), functionMetric(f, "Throttles"),
	})
}

func topicGraph(t plan.Topic) awscloudwatch.IWidget {
	return graph("Topic", []awscloudwatch.IMetric{
		topicMetric(t, "NumberOfMessagesPublished"), topicMetric(t, "NumberOfNotificationsDelivered"), topicMetric(t, "NumberOfNotificationsFailed"),
	})
}

func graph(title string, metrics []awscloudwatch.IMetric) awscloudwatch.IWidget {
	return awscloudwatch.NewGraphWidget(&awscloudwatch.GraphWidgetProps{
		Title:     &title,
		Left:      &metrics,
		LeftYAxis: &awscloudwatch.YAxisProps{Min: new(0.0), ShowUnits: new(false)},
		Width:     new(dashboardWidth / 3),
		Period:    seconds(period),
	})
}

// alarmPanel returns a widget that shows the alarms' states. It refers to alarms by name and not by reference, so that a stage
// can be deployed to an emulator that does not create alarms.
func (s *Stage) alarmPanel(title string, alarms Alarms) awscloudwatch.IWidget {
	var refs []interfacesawscloudwatch.IAlarmRef
	for _, name := range slices.Sorted(maps.Keys(alarms)) {
		refs = append(refs, awscloudwatch.Alarm_FromAlarmName(s.Dashboard, &name, &name))
	}
	return awscloudwatch.NewAlarmStatusWidget(&awscloudwatch.AlarmStatusWidgetProps{
		Title:  &title,
		Alarms: &refs,
		Width:  new(dashboardWidth),
	})
}
