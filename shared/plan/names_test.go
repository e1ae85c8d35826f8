package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/plan"
)

// Athena reads only the folders of these names.
func TestConsumerNamesIncludeFormerOnes(t *testing.T) {
	p, err := plan.Parse("dev", "dev.yaml", []byte(`consumers:
  payments: {handler: ./a, formerly: [billing]}
  legacy: {sqs: {arn: "arn:aws:sqs:eu-west-1:123456789012:dlq", dead_letters: true}}`))
	require.NoError(t, err)
	assert.Equal(t, []string{"billing", "legacy", "payments"}, p.ConsumerNames())
}
