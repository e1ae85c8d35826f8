package sidingcdk_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/infra/sidingcdk"
)

// fixedProperties are those that CloudFormation cannot change in place, by type of resource.
var fixedProperties = map[string][]string{
	typeQueue:  {"QueueName", "FifoQueue"},
	typeTable:  {"TableName", "KeySchema"},
	typeBucket: {"BucketName"},
	typeMapping: {
		"EventSourceArn", "Topics", "Queues", "SelfManagedEventSource", "SelfManagedKafkaEventSourceConfig",
		"StartingPosition", "StartingPositionTimestamp",
	},
}

func TestAcceptedEditsReplaceNothing(t *testing.T) {
	t.Parallel()
	const before = `
alarms: {email: on-call@example.com}
consumers:
  levels: {handler: ./functions/drill, priorities: {urgent: 2, normal: 2}, table: {partition_key: id}}
  stream: {handler: ./functions/drill, kafka: {topic: clicks, brokers: ["one:9092"], auth: none, start: latest}}
`
	after := strings.NewReplacer(
		"consumers:\n", `kms_key: arn:aws:kms:eu-west-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab
archive: {versioned: false}
topics: {events: {}}
consumers:
  added: {handler: ./functions/drill, subscribe: [events]}
`,
		"levels: {", "levels: {long_delays: true, memory: 512, timeout: 20s, formerly: [ranks], ",
		"urgent: 2", "low: 2, urgent: 4",
		"partition_key: id", "partition_key: id, ttl_attribute: until",
		"stream: {", "stream: {strict_order: true, batch_size: 50, table: {partition_key: id}, ",
		"topic: clicks", "topic: clicks, group_id: siding-own-stream",
	).Replace(before)

	file := filepath.Join(t.TempDir(), "own.yaml")
	synth := func(t *testing.T, text string) template {
		app, stack := ownStack(t)
		p := parse(t, text)
		record, err := p.CheckChanges(file)
		require.NoError(t, err)
		_, err = sidingcdk.NewStage(stack, "Siding", p, sidingcdk.Props{Root: root})
		require.NoError(t, err)
		tpl, err := readTemplate(filepath.Join(*app.Synth(nil).Directory(), *stack.TemplateFile()), place{account: "123456789012", region: "eu-west-1", bucket: "archive"})
		require.NoError(t, err)
		require.NoError(t, record.Save())
		return tpl
	}
	// Each subtest holds CDK until it ends.
	var old, next template
	t.Run("before", func(t *testing.T) { old = synth(t, before) })
	t.Run("after", func(t *testing.T) { next = synth(t, after) })

	for resourceType, properties := range fixedProperties {
		require.NotEmpty(t, old.all(resourceType), resourceType)
		for _, r := range old.all(resourceType) {
			require.Equal(t, resourceType, next.Resources[r.id].Type, r.id)
			for _, property := range properties {
				assert.Equal(t, r.Properties[property], next.Resources[r.id].Properties[property], "%s of %s", property, r.id)
			}
		}
	}
}
