package sidingcdk_test

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func visible(queue string) string {
	return "AWS/SQS ApproximateNumberOfMessagesVisible Maximum QueueName=" + queue
}

func inFlight(queue string) string {
	return "AWS/SQS ApproximateNumberOfMessagesNotVisible Maximum QueueName=" + queue
}

func deleted(queue string) string { return "AWS/SQS NumberOfMessagesDeleted Sum QueueName=" + queue }

func age(queue string) string {
	return "AWS/SQS ApproximateAgeOfOldestMessage Maximum QueueName=" + queue
}

// onsets returns, for each of a stage's alarms that fires, the minutes at which
// it would notify, less the metrics' lag.
func onsets(t *testing.T, s *stage, w world) map[string][]int {
	t.Helper()
	fired := map[string][]int{}
	for _, r := range s.all(typeAlarm) {
		alarm, was := decode[alarmSpec](t, r.Properties), false
		name := strings.TrimPrefix(r.name(), "siding-"+s.plan.Stage+"-")
		for minute := range minutes {
			is := alarm.firing(t, w, minute)
			if is && !was {
				fired[name] = append(fired[name], minute-lag)
			}
			was = is
		}
	}
	return fired
}

func TestAlarmsOnMadeUpMetrics(t *testing.T) {
	t.Parallel()
	const (
		dlq    = "siding-prod-orders-dlq"
		orders = " Consumer=orders Stage=prod"
		kept   = "siding-full-unmanaged-dlq"
		timer  = "siding-full-ranked-timer"
		rabbit = "AWS/AmazonMQ MessageCount Maximum Broker=main Queue=orders VirtualHost=shop"
		mskLag = "AWS/Kafka MaxOffsetLag Maximum Cluster Name=main Consumer Group=siding-msk-shipments Topic=shipments"
	)
	for name, test := range map[string]struct {
		stage string
		world world
		want  map[string][]int
	}{
		"an idle stage is quiet": {"prod", world{}, map[string][]int{}},
		"a new letter alarms after an old one, though the archiver keeps the DLQ empty": {"prod", world{
			"Siding DeadLettered Sum" + orders: silence().at(10, 1).at(60, 1),
			"Siding Archived Sum" + orders:     silence().at(11, 1).at(61, 1),
			visible(dlq):                       steady(0),
			inFlight(dlq):                      steady(0).at(10, 1).at(60, 1),
			deleted(dlq):                       steady(0).at(11, 1).at(61, 1),
		}, map[string][]int{"orders-letters": {10, 60}}},
		"a letter that a redrive policy moved alarms": {"prod", world{
			"Siding Archived Sum" + orders: silence().at(30, 1),
		}, map[string][]int{"orders-letters": {30}}},
		"a stuck archiver alarms with every letter in flight": {"prod", world{
			visible(dlq):  steady(0),
			inFlight(dlq): steady(0).from(10, 3),
			deleted(dlq):  steady(0),
		}, map[string][]int{"orders-archiver-stuck": {24}}},
		"an archiver that never polls alarms": {"prod", world{
			visible(dlq):  steady(0).from(10, 3),
			inFlight(dlq): steady(0),
		}, map[string][]int{"orders-dlq-depth": {10}, "orders-archiver-stuck": {24}}},
		"an archiver with a long interval and a steady flow is not stuck": {"full", world{
			visible("siding-full-tuned-dlq"):  steady(24),
			inFlight("siding-full-tuned-dlq"): steady(50),
			deleted("siding-full-tuned-dlq"):  steady(0).every(6, 0, 50),
		}, map[string][]int{}},
		"one letter that cannot be stored alarms while others are": {"prod", world{
			"Siding ArchiveFailed Sum" + orders: silence().every(7, 10, 1),
			inFlight(dlq):                       steady(2),
			deleted(dlq):                        steady(1),
		}, map[string][]int{"orders-archive-failing": {24}}},
		"with archiving off, new letters alarm while an old one holds the depth alarm on": {"full", world{
			"Siding DeadLettered Sum Consumer=unmanaged Stage=full": silence().at(10, 1).at(40, 1),
			// The third is redriven, and the dip is someone looking at the queue.
			visible(kept):  silence().from(10, 1).from(40, 2).from(70, 3).at(100, 1),
			inFlight(kept): silence().from(10, 0).at(100, 2),
		}, map[string][]int{"unmanaged-dlq-depth": {10}, "unmanaged-letters": {10, 40, 70}}},
		"with archiving off, a missing point is no letter": {"full", world{
			visible(kept):  steady(3).at(50, math.NaN()),
			inFlight(kept): steady(0).at(50, math.NaN()),
			age(kept):      steady(9000).at(50, math.NaN()),
		}, map[string][]int{"unmanaged-dlq-depth": {0}}},
		"with archiving off, the first letter in an idle DLQ alarms": {"full", world{
			visible(kept): silence().from(30, 1), inFlight(kept): silence().from(30, 0), age(kept): silence().from(30, 900).from(35, 1201),
		}, map[string][]int{"unmanaged-dlq-depth": {30}, "unmanaged-letters": {30}}},
		"a poller that never connects alarms once, and one bad check does not": {"msk", world{
			"Siding PollerProblems Sum Consumer=shipments Stage=msk": silence().every(15, 10, 1),
			"Siding PollerProblems Sum Consumer=clicks Stage=msk":    silence().at(10, 1),
		}, map[string][]int{"shipments-poller": {25}}},
		"a RabbitMQ queue alarms when it is deep, and not when it is busy": {"full", world{
			rabbit: steady(9999).from(20, 10000), "AWS/Lambda Invocations Sum FunctionName=siding-full-rabbit": steady(50),
		}, map[string][]int{"rabbit-queue-depth": {34}}},
		"a RabbitMQ queue that is not read alarms": {"full", world{
			rabbit: steady(0).from(20, 1),
		}, map[string][]int{"rabbit-queue-depth": {34}}},
		"backlogs alarm at the stage's ages": {"full", world{
			age("siding-full-tuned"):       steady(2*3600-1).from(20, 2*3600),
			age("siding-full-tuned-retry"): steady(3*3600-1).from(30, 3*3600),
			age("billing"):                 steady(0).from(40, 24*3600),
		}, map[string][]int{"tuned-source-age": {20}, "tuned-retry-age": {30}, "unmanaged-source-age": {40}}},
		"each priority has its own age": {"full", world{
			age("siding-full-ranked-urgent"): steady(0).from(20, 7*24*3600),
		}, map[string][]int{"ranked-source-age-urgent": {20}}},
		"a busy timer is quiet, though each message waits 15 minutes": {"full", world{
			age(timer): steady(905), visible(timer): steady(3), inFlight(timer): steady(100), deleted(timer): steady(500),
		}, map[string][]int{}},
		"a timer that is behind alarms": {"full", world{
			age(timer): steady(905).from(30, 1500), visible(timer): steady(9000), deleted(timer): steady(500),
		}, map[string][]int{"ranked-timer-age": {30}}},
		"a timer that fails every hop alarms, though SQS reports no age": {"full", world{
			visible(timer): steady(0), inFlight(timer): steady(0).from(10, 2), deleted(timer): steady(0),
		}, map[string][]int{"ranked-timer-stuck": {34}}},
		"a topic that drops one message alarms, and a publish function that keeps failing": {"full", world{
			"AWS/SNS NumberOfNotificationsFailedToRedriveToDlq Sum TopicName=siding-full-trades.fifo": silence().at(10, 1),
			"AWS/Lambda Url5xxCount Sum FunctionName=siding-full-publish":                             steady(0).at(10, 9).from(60, 1),
		}, map[string][]int{"trades-undelivered": {10}, "publish-5xx": {62}}},
		"a Kafka consumer that keeps up is quiet, and so is one behind a transaction's marker": {"msk", world{
			"AWS/Lambda OffsetLag Maximum FunctionName=siding-msk-shipments": steady(40).at(20, 50000),
			mskLag: steady(40).every(3, 0, 90).from(60, 1),
		}, map[string][]int{}},
		"a Kafka consumer that is far behind alarms": {"msk", world{
			"AWS/Lambda OffsetLag Maximum FunctionName=siding-msk-clicks": steady(9999).from(20, 10000),
		}, map[string][]int{"clicks-offset-lag": {34}}},
		"a stuck partition alarms with little lag": {"msk", world{
			"Siding HandOffFailed Sum Consumer=clicks Stage=msk": silence().from(20, 1),
		}, map[string][]int{"clicks-offset-lag": {34}}},
		"an MSK poller that never runs alarms": {"msk", world{
			mskLag: steady(0).from(20, 5),
		}, map[string][]int{"shipments-offset-lag": {34}}},
		"a lasting outage alarms once, however far apart the tries": {"prod", world{
			"Siding OutageSeconds Maximum" + orders: silence().at(5, 899).every(16, 20, 900),
		}, map[string][]int{"orders-outage": {20}}},
		"the brake alarms after two minutes, and once, however far apart held messages return": {"prod", world{
			"Siding BrakeSeconds Maximum" + orders: silence().at(5, 119).every(16, 20, 120),
		}, map[string][]int{"orders-outage": {20}}},
		"any function error alarms, but only repeated throttles": {"prod", world{
			"AWS/Lambda Errors Sum FunctionName=siding-prod-orders":      steady(0).at(10, 1),
			"AWS/Lambda Errors Sum FunctionName=siding-prod-archiver":    silence().at(20, 1),
			"AWS/Lambda Throttles Sum FunctionName=siding-prod-orders":   steady(0).at(10, 40).every(6, 60, 1),
			"AWS/Lambda Throttles Sum FunctionName=siding-prod-archiver": silence().from(30, 1),
		}, map[string][]int{"orders-errors": {10}, "archiver-errors": {20}, "orders-throttles": {72}, "archiver-throttles": {32}}},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, test.want, onsets(t, stageNamed(t, test.stage), test.world))
		})
	}
}

func TestAnErrorIsSeenAfterTheLongestInvocation(t *testing.T) {
	t.Parallel()
	s := ownTopicStage(t)
	for _, f := range s.plan.Functions() {
		alarm := decode[alarmSpec](t, s.named(t, typeAlarm, f.Name+"-errors").Properties)
		// The error is dated from minute 10, and is reported when the invocation ends.
		failed := world{"AWS/Lambda Errors Sum FunctionName=" + f.Name: steady(0).at(10, 1)}
		assert.True(t, alarm.firing(t, failed, 10+int(math.Ceil(f.Timeout.Minutes()))+lag+1), f.Name)
	}
}

func TestEveryAlarmNotifiesSaysWhatToRunAndIsOnTheDashboard(t *testing.T) {
	t.Parallel()
	forEachStage(t, func(t *testing.T, s *stage) {
		dashboard := only(t, s.all("AWS::CloudWatch::Dashboard")).Properties["DashboardBody"].(string)
		assert.True(t, json.Valid([]byte(dashboard)))
		require.NotEmpty(t, s.all(typeAlarm))
		for _, alarm := range s.all(typeAlarm) {
			assert.Equal(t, []any{s.arn("sns", "siding-"+s.plan.Stage+"-alarms")}, alarm.Properties["AlarmActions"])
			assert.Equal(t, alarm.Properties["AlarmActions"], alarm.Properties["OKActions"])
			assert.Regexp(t, `Next, run: (siding (status|groups) --stage `+s.plan.Stage+`|aws logs tail /aws/lambda/siding-|aws sqs receive-message|aws (sns|lambda) list-)`,
				alarm.Properties["AlarmDescription"])
			assert.Contains(t, dashboard, `"`+s.arn("cloudwatch", "alarm:"+alarm.name())+`"`)
		}
	})
}

func TestCloudWatchCanPublishToTheTopic(t *testing.T) {
	t.Parallel()
	forEachStage(t, func(t *testing.T, s *stage) {
		topic := s.named(t, typeTopic, "siding-"+s.plan.Stage+"-alarms")
		assert.NotContains(t, topic.Properties, "KmsMasterKeyId")
		cloudWatch := policyIn(t, only(t, s.where("AWS::SNS::TopicPolicy", "Topics", s.arn("sns", topic.name())))).grantedTo("cloudwatch.amazonaws.com")
		from := func(account string) request {
			return request{"sns:Publish", s.arn("sns", topic.name()), keys{"aws:SourceAccount": {account}}}
		}
		assert.True(t, cloudWatch.allows(from(s.account)))
		assert.False(t, cloudWatch.allows(from("999999999999")))

		emails := s.where(typeSubscription, "Protocol", "email")
		if s.plan.AlarmEmail != "" {
			assert.Equal(t, s.plan.AlarmEmail, only(t, emails).Properties["Endpoint"])
		} else if !s.plan.AlarmTopic.NeedsEmail {
			assert.Empty(t, emails)
		}
	})
}

func TestAlarmsNameTheCommandsThatFollow(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "prod")
	for kind, want := range map[string]string{
		"letters":        `siding groups --stage prod --consumer orders --since 1h\n.*siding replay --stage prod --consumer orders --cause `,
		"errors":         `siding pause --stage prod orders$`,
		"outage":         `siding pause --stage prod orders$`,
		"archiver-stuck": `^For 15m, siding-prod-orders-dlq has held letters and none has left it\.`,
	} {
		assert.Regexp(t, want, s.named(t, typeAlarm, "siding-prod-orders-"+kind).Properties["AlarmDescription"])
	}
}
