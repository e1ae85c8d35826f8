package plan_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	eventsARN   = "arn:aws:kinesis:eu-west-1:123456789012:stream/events"
	usersStream = "dynamodb: {stream: 'arn:aws:dynamodb:eu-west-1:123456789012:table/users/stream/2026-12-01T00:00:00.000'}"
)

func TestLambdaGivesUpWellBeforeAStreamDeletes(t *testing.T) {
	for settings, want := range map[string]time.Duration{
		usersStream:                            18 * time.Hour,
		"kinesis: {shards: 1}":                 18 * time.Hour,
		"kinesis: {shards: 1, retention: 30d}": 7 * 24 * time.Hour,
	} {
		c := consumer(t, settings)
		assert.Equal(t, want, c.Stream.MaxAge, settings)
		assert.True(t, c.Retry.FIFO, settings)
	}
}

func TestStreamRefusals(t *testing.T) {
	for consumers, want := range map[string]string{
		"a: {H, kinesis: {}}":                                                                    "kinesis.shards: is missing",
		"a: {H, kinesis: {arn: '" + eventsARN + "'}}":                                            "kinesis.retention: is missing",
		"a: {H, kinesis: {shards: 1, retention: 1d, arn: '" + eventsARN + "'}}":                  "kinesis.shards: has no effect",
		"a: {H, kinesis: {shards: 1, start: latest}}":                                            "kinesis.start: cannot be latest",
		"a: {H, kinesis: {shards: 1, retention: 12h}}":                                           "kinesis.retention: must be from",
		"a: {H, kinesis: {shards: 1, kms_key: k}}":                                               "kinesis.kms_key: has no effect",
		"a: {H, kinesis: {shards: 1}, batch_size: 1001}":                                         "batch_size: must be at most 1000",
		"a: {H, kinesis: {shards: 1}, reserved_concurrency: 50}":                                 "reserved_concurrency: cannot be set",
		"a: {H, kinesis: {shards: 1}, alarms: {iterator_age: 20h}}":                              "iterator_age: must be from 1m to 9h",
		"a: {H, alarms: {iterator_age: 1h}}":                                                     "iterator_age: has no effect",
		"a: {H, dynamodb: {}}":                                                                   "dynamodb.stream: is missing",
		"a: {H, dynamodb: {table_of: b}}":                                                        `table_of: cannot be "b"`,
		"a: {H, dynamodb: {table_of: b}}, b: {H}":                                                "table_of: needs consumers.b.table",
		"a: {H, dynamodb: {table_of: a}, table: {partition_key: id}}":                            "table_of: cannot be the consumer itself",
		"a: {H, publishes_to: [b]}, b: {H, " + usersStream + "}":                                 "reads a table's changes",
		"a: &a {H, " + usersStream + "}, b: *a, c: *a":                                           "c.dynamodb: is a third reader",
		"a: &a {H, kinesis: {retention: 1d, arn: '" + eventsARN + "/consumer/one:1700'}}, b: *a": "serves one reader only",
	} {
		found := problems(t, "consumers: {"+strings.ReplaceAll(consumers, "{H", "{handler: ./a")+"}")
		require.Len(t, found, 1, consumers)
		assert.Contains(t, found[0].Field+": "+found[0].Message, want)
	}
}

func TestEditsThatWouldRestartOrSkipAStreamAreRefused(t *testing.T) {
	const stage = "retain: true\nconsumers:\n" +
		"  own: {handler: ./a, kinesis: {shards: 2, retention: 7d}, table: {partition_key: id}}\n" +
		"  theirs: {handler: ./a, kinesis: {retention: 1d, arn: '" + eventsARN + "'}}\n" +
		"  audit: {handler: ./a, dynamodb: {table_of: own}}\n"
	for edit, harm := range map[[2]string]string{
		{"events'", "events', start: 2026-12-01T00:00:00Z"}: "skips the unread ones",
		{"events'", "events/consumer/one:1700'"}:            "would run again",
		{"events'", "others'"}:                              "any backlog would stay unread",
		{"dynamodb: {table_of: own}", usersStream}:          "in place of the stream of siding-prod-own-table",
		{"audit:", "history:"}:                              "history gets a new mapping",
		{"theirs:", "ours:"}:                                "ours gets a new mapping",
		{"retention: 7d", "retention: 2d"}:                  "would be skipped",
		{"shards: 2", "shards: on-demand"}:                  "",
		{"retention: 7d", "retention: 14d"}:                 "",
		{"dynamodb:", "batch_size: 5, dynamodb:"}:           "",
	} {
		p, next := newProject(t, stage), strings.Replace(stage, edit[0], edit[1], 1)
		if harm == "" {
			assert.NoError(t, p.synth(next), edit)
			continue
		}
		refusal := p.refusal(next)
		require.Len(t, refusal.Hazards, 1, edit)
		assert.Contains(t, refusal.Hazards[0].Harm, harm)
		assert.NotContains(t, refusal.Error(), "no backlog", "status cannot count a stream's")
	}
}

func TestChangingAnExistingStreamsKeyIsRefused(t *testing.T) {
	const key = ", kms_key: 'arn:aws:kms:eu-west-1:123456789012:key/"
	for kind, source := range map[string]string{
		"kinesis":  "retention: 1d, arn: '" + eventsARN + "'",
		"dynamodb": "stream: 'arn:aws:dynamodb:eu-west-1:123456789012:table/orders/stream/2026-12-01T00:00:00.000'",
	} {
		stage := func(key string) string {
			return "consumers: {a: {handler: ./a, " + kind + ": {" + source + key + "}}}"
		}
		p := newProject(t, stage(""))
		require.NoError(t, p.synth(stage(key+"one'")), "a first key makes nothing unreadable")
		hazards := p.refusal(stage(key + "two'")).Hazards
		require.Len(t, hazards, 1)
		assert.Equal(t, "consumers.a."+kind+".kms_key", hazards[0].Field)
	}
}
