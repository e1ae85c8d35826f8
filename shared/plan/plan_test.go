package plan_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/duration"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	day      = 24 * time.Hour
	queueARN = "arn:aws:sqs:eu-west-1:123456789012:legacy"
	keyARN   = "arn:aws:kms:eu-west-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab"
	rocketMQ = "1s 5s 10s 30s 1m 2m 3m 4m 5m 6m 7m 8m 9m 10m 20m 30m 1h 2h"
)

// withConsumer returns a stage file whose consumer a has the given settings, from line 4 on.
func withConsumer(lines ...string) string {
	return "consumers:\n  a:\n    handler: ./a\n    " + strings.Join(lines, "\n    ") + "\n"
}

func parse(t *testing.T, text string) *plan.Plan {
	t.Helper()
	p, err := plan.Parse("dev", "dev.yaml", []byte(text))
	require.NoError(t, err)
	return p
}

func consumer(t *testing.T, lines ...string) plan.Consumer {
	t.Helper()
	return parse(t, withConsumer(lines...)).Consumers[0]
}

func TestDefaults(t *testing.T) {
	const visibility = 6 * time.Minute
	receives := retry.DefaultPolicy().WorstCase(visibility).Receives + 10
	assert.Equal(t, &plan.Plan{
		AlarmTopic:       plan.AlarmTopic{Name: "siding-dev-alarms", NeedsEmail: true},
		Stage:            "dev",
		Retain:           true,
		LogRetentionDays: 30,
		TableName:        "siding-dev-ledger",
		Archive:          plan.Archive{Versioned: true, SpillExpireDays: 45},
		Archiver:         plan.Function{Name: "siding-dev-archiver", Package: plan.ArchiverPackage, MemoryMB: 256, Timeout: time.Minute},
		Consumers: []plan.Consumer{{
			Name:     "a",
			Function: plan.Function{Name: "siding-dev-a", Package: "./a", MemoryMB: 256, Timeout: time.Minute},
			Handling: settings.DefaultHandling(),
			SQS: &plan.SQSSource{
				Queue:   plan.Queue{Name: "siding-dev-a", Visibility: visibility, Retention: 14 * day, MaxReceiveCount: receives},
				Mapping: plan.Mapping{BatchSize: 10},
			},
			Retry:          plan.Queue{Name: "siding-dev-a-retry", Visibility: visibility, Retention: 14 * day, MaxReceiveCount: receives + 9},
			Intake:         settings.Intake{MaxDelay: 15 * time.Minute},
			RetryMapping:   plan.Mapping{BatchSize: 10, MaxConcurrency: 100},
			DLQ:            plan.Queue{Name: "siding-dev-a-dlq", Visibility: 7 * time.Minute, Retention: 14 * day},
			ArchiveMapping: &plan.Mapping{BatchSize: 1000, Window: time.Minute, MaxConcurrency: 20},
			Alarms: plan.Alarms{
				DLQDepth: 1, SourceAge: 45 * time.Minute, RetryAge: 42 * time.Minute, ArchiverStuck: 15 * time.Minute, Outage: 15 * time.Minute,
			},
		}},
	}, parse(t, withConsumer()))
}

func TestStageSettings(t *testing.T) {
	p := parse(t, withConsumer()+`
account: 001234567012
region: eu-west-1
kms_key: `+keyARN+`
retain: false
log_retention: 90d
alarms: {email: on-call@example.com}
archive:
  versioned: true
  timeout: 10s
  transitions: [{after: 30d, class: STANDARD_IA}, {after: 60d, class: GLACIER_IR}]
  expire_after: never
`)
	assert.Equal(t, "001234567012", p.Account)
	assert.Equal(t, "eu-west-1", p.Region)
	assert.Equal(t, keyARN, p.KMSKeyARN)
	assert.False(t, p.Retain)
	assert.Equal(t, 90, p.LogRetentionDays)
	assert.Equal(t, "on-call@example.com", p.AlarmEmail)
	assert.Equal(t, plan.Archive{
		Versioned: true, SpillExpireDays: 45,
		Transitions: []plan.Transition{{AfterDays: 30, Class: "STANDARD_IA"}, {AfterDays: 60, Class: "GLACIER_IR"}},
	}, p.Archive)
	assert.Equal(t, 2*time.Minute, p.Consumers[0].DLQ.Visibility)
}

func TestFunctionSettings(t *testing.T) {
	f := consumer(t,
		"memory: 1024",
		"environment: {ZIP: 010, ON: true, RATE: 1.50, NONE: null, EMPTY: , DAY: 2026-12-31, HEX: 0x1F}",
		"vpc: {subnets: [subnet-1, subnet-2], security_groups: [sg-1]}",
		`grants: [{actions: [s3:Get*], resources: ["arn:aws:s3:::b/*", "*"]}]`,
	).Function
	assert.Equal(t, 1024, f.MemoryMB)
	assert.Equal(t, map[string]string{
		"ZIP": "010", "ON": "true", "RATE": "1.50", "NONE": "null", "EMPTY": "", "DAY": "2026-12-31", "HEX": "0x1F",
	}, f.Environment)
	assert.Equal(t, &plan.VPC{SubnetIDs: []string{"subnet-1", "subnet-2"}, SecurityGroupIDs: []string{"sg-1"}}, f.VPC)
	assert.Equal(t, []plan.Grant{{Actions: []string{"s3:Get*"}, Resources: []string{"arn:aws:s3:::b/*", "*"}}}, f.Grants)
}

func TestTimeoutsAreDerived(t *testing.T) {
	const s = time.Second
	for name, want := range map[string]struct {
		concurrency                   int
		function, reserve, visibility time.Duration
	}{
		"timeout: 5s":                          {10, 20 * s, 5 * s, 120 * s},
		"timeout: 250ms":                       {10, 12 * s, 3 * s, 72 * s},
		"concurrency: 1":                       {1, 260 * s, 10 * s, 1560 * s},
		"timeout: 10m":                         {10, 900 * s, 10 * s, 5400 * s},
		"batch_size: 500":                      {100, 135 * s, 10 * s, 811 * s},
		"batch_size: 5; batch_window: 20s":     {5, 60 * s, 10 * s, 380 * s},
		"timeout: 2s; function_timeout: 4s":    {10, 4 * s, s, 24 * s},
		"function_timeout: 2m; visibility: 2m": {10, 120 * s, 10 * s, 120 * s},
	} {
		c := consumer(t, strings.Split(name, "; ")...)
		assert.Equal(t, want.concurrency, c.Handling.Concurrency, name)
		assert.Equal(t, want.function, c.Function.Timeout, name)
		assert.Equal(t, want.reserve, c.Handling.Reserve, name)
		assert.Equal(t, want.visibility, c.SQS.Queue.Visibility, name)
		assert.Equal(t, want.visibility, c.Retry.Visibility, name)
	}
}

func TestOrderedConsumer(t *testing.T) {
	c := consumer(t, "sqs: {fifo: true}", "batch_size: 4")
	for name, q := range map[string]plan.Queue{"siding-dev-a.fifo": c.SQS.Queue, "siding-dev-a-retry.fifo": c.Retry, "siding-dev-a-dlq.fifo": c.DLQ} {
		assert.Equal(t, name, q.Name)
		assert.True(t, q.FIFO, name)
	}
	receives := c.Handling.Retry.WorstCase(c.Retry.Visibility).Receives
	assert.Equal(t, 4*(receives+1)+56+10, c.SQS.Queue.MaxReceiveCount, "the last of a batch waits out the three before it")
	assert.Equal(t, receives+1+56+10+3*5, c.Retry.MaxReceiveCount, "14 days of waits take 56 receives")
	assert.Equal(t, &plan.Mapping{BatchSize: 10, MaxConcurrency: 60}, c.ArchiveMapping)
}

func TestAllowanceForWaitsNeverRefusesAPlan(t *testing.T) {
	c := consumer(t, "sqs: {fifo: true}", "retry: {attempts: 97, max_outage: 0s}")
	assert.Equal(t, 1000, c.SQS.Queue.MaxReceiveCount)
}

func TestExistingQueue(t *testing.T) {
	c := consumer(t, "sqs: {arn: "+queueARN+"}")
	assert.Equal(t, &plan.ExistingQueue{ARN: queueARN, Configure: true}, c.SQS.Existing)
	assert.Equal(t, "legacy", c.SQS.Queue.Name)
	assert.Equal(t, 4*day, c.SQS.Queue.Retention)

	c = consumer(t, "sqs: {arn: "+queueARN+".fifo, kms_key: "+keyARN+", retention: 7d, configure: false, unwrap_sns: true}")
	assert.Equal(t, &plan.ExistingQueue{ARN: queueARN + ".fifo", KMSKeyARN: keyARN}, c.SQS.Existing)
	assert.Equal(t, 7*day, c.SQS.Queue.Retention)
	assert.True(t, c.DLQ.FIFO)
	assert.True(t, c.Handling.UnwrapSNS)
}

func TestRetrySettings(t *testing.T) {
	c := consumer(t, "retry: {attempts: 5, backoff: {initial: 2s, multiplier: 1.5, max: 1h}, on_exhausted: requeue, max_age: 2d, max_outage: 0s, max_concurrency: 2}")
	assert.Equal(t, retry.Policy{
		Attempts:    5,
		Backoff:     retry.Backoff{Kind: retry.Exponential, Initial: 2 * time.Second, Multiplier: 1.5, Max: time.Hour},
		OnExhausted: retry.OnExhaustedRequeue,
		MaxAge:      2 * day,
	}, c.Handling.Retry)
	assert.Equal(t, 2, c.RetryMapping.MaxConcurrency)

	assert.Equal(t, retry.Backoff{Kind: retry.Fixed, Initial: 12 * time.Hour}, consumer(t, "retry: {backoff: {fixed: 12h}}").Handling.Retry.Backoff)
	assert.Equal(t, day, consumer(t, "retry: {on_exhausted: requeue}").Handling.Retry.MaxAge)

	ladder := consumer(t, "retry: {backoff: {levels: "+rocketMQ+"}}").Handling.Retry
	assert.Equal(t, 19, ladder.Attempts, "every level is used")
	assert.Equal(t, 2*time.Hour, ladder.Backoff.Wait(18, 0))
	assert.Equal(t, ladder, consumer(t, "retry: {backoff: {levels: ["+strings.ReplaceAll(rocketMQ, " ", ", ")+"]}}").Handling.Retry)
}

func TestArchivingCanBeTunedOrTurnedOff(t *testing.T) {
	assert.Nil(t, consumer(t, "archive: false").ArchiveMapping)
	assert.Equal(t, consumer(t), consumer(t, "archive: true"))
	c := consumer(t, "archive: {interval: 5m}")
	assert.Equal(t, &plan.Mapping{BatchSize: 1000, Window: 5 * time.Minute, MaxConcurrency: 20}, c.ArchiveMapping)
	assert.Equal(t, 11*time.Minute, c.DLQ.Visibility)
}

func TestAlarmThresholdsCanBeSet(t *testing.T) {
	assert.Equal(t,
		plan.Alarms{DLQDepth: 50, SourceAge: 5 * time.Minute, RetryAge: time.Hour, ArchiverStuck: 2 * time.Hour, Outage: time.Minute},
		consumer(t, "alarms: {dlq_depth: 50, source_age: 5m, retry_age: 1h, archiver_stuck: 2h, outage: 1m}").Alarms)
}

func TestAgeAlarmsFallBetweenBackoffAndRetention(t *testing.T) {
	for setting, backoff := range map[string]time.Duration{
		"retry: {attempts: 1}":                                                            0,
		"retry: {backoff: {fixed: 12h}}":                                                  day,
		"retry: {attempts: 12, backoff: {fixed: 1d}}":                                     11 * day,
		"retry: {backoff: {levels: " + rocketMQ + "}}":                                    4*time.Hour + 46*time.Minute,
		"retry: {max_outage: 0s}; sqs: {arn: " + queueARN + ", retention: 1h}":            3 * time.Second,
		"retry: {attempts: 1, backoff: {fixed: 6h}, on_exhausted: requeue, max_age: 14d}": 0,
	} {
		c := consumer(t, strings.Split(setting, "; ")...)
		assert.Greater(t, c.Alarms.SourceAge, backoff, setting)
		assert.LessOrEqual(t, c.Alarms.SourceAge, max(c.SQS.Queue.Retention/2, backoff+time.Hour), setting)
		// A standard retry queue keeps a waiting message for no longer than SQS can delay it.
		assert.Greater(t, c.Alarms.RetryAge, min(max(backoff, c.Handling.Retry.Backoff.Initial), 15*time.Minute), setting)
		assert.Less(t, c.Alarms.RetryAge, time.Hour, setting)
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0s": 0, "250ms": 250 * time.Millisecond, "1.5s": 1500 * time.Millisecond, "5m": 5 * time.Minute,
		"1h30m": 90 * time.Minute, "14d": 14 * day, "1d12h5s": 36*time.Hour + 5*time.Second,
	} {
		got, err := duration.Parse(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
		assert.Equal(t, text, plan.FormatDuration(want))
	}
	for _, text := range []string{"", "0", "30", "-1s", "d", "1w", "5 m", "1h1d", "999999d", "99999d2562047h", "999999999h"} {
		_, err := duration.Parse(text)
		assert.ErrorContains(t, err, "is not a duration", text)
	}
}
