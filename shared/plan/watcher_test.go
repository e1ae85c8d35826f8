package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/plan"
)

func TestATopicHasOneWatchingMappingWhoeverReadsIt(t *testing.T) {
	const (
		provisioned = "  a: {handler: ./h, kafka: {topic: orders, brokers: [x:1, y:1], auth: none, start: latest, provisioned: {min: 5, max: 9}}}\n"
		onDemand    = "  b: {handler: ./h, kafka: {topic: orders, brokers: [y:1, x:1], auth: none, start: earliest}}\n"
		unwatched   = "  c: {handler: ./h, kafka: {topic: small, brokers: [x:1], auth: none, start: earliest, watch_oversize: false}}\n"
	)
	stage := func(consumers string) *plan.Plan {
		p, err := plan.Parse("prod", "prod.yaml", []byte("consumers:\n"+consumers))
		require.NoError(t, err)
		return p
	}
	off := stage(unwatched)
	assert.Nil(t, off.Watcher)
	assert.False(t, off.HasFailureBucket())

	alone, shared := stage(provisioned).Watcher.Topics[0], stage(provisioned+onDemand+unwatched).Watcher.Topics
	require.Len(t, shared, 1)
	assert.Equal(t, &plan.Pollers{Min: 1, Max: 9}, alone.Provisioned)
	assert.Nil(t, shared[0].Provisioned)
	assert.Regexp(t, `^siding-prod-kafka_watcher-[0-9a-f]{8}$`, alone.GroupID)
	// A change to any of these would replace the mapping.
	assert.Equal(t, []any{alone.GroupID, alone.Brokers, plan.KafkaStart{}}, []any{shared[0].GroupID, shared[0].Brokers, shared[0].Start})
	assert.Zero(t, alone.Start)
}
