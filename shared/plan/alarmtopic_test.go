package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/plan"
)

func TestARetainedStageNeedsSomeoneToHearItsAlarms(t *testing.T) {
	const topic, consumers = "arn:aws:sns:eu-west-1:111122223333:pager", "\nconsumers: {c: {handler: ./c}}"
	for text, needs := range map[string]bool{
		"":                                      true,
		"alarms: {cause_text: true}":            true,
		"alarms: {subscribed_elsewhere: false}": true,
		"alarms: {subscribed_elsewhere: true}":  false,
		"alarms: {email: a@example.com}":        false,
		"alarms: {topic: '" + topic + "'}":      false,
		"retain: false":                         false,
	} {
		p, err := plan.Parse("prod", "prod.yaml", []byte(text+consumers))
		require.NoError(t, err, text)
		assert.Equal(t, needs, p.AlarmTopic.NeedsEmail, text)
	}
	for text, want := range map[string]string{
		"alarms: {topic: '" + topic + ".fifo'}":               "a standard SNS topic",
		"region: us-east-1\nalarms: {topic: '" + topic + "'}": "is in eu-west-1",
		"alarms: {topic_kms_key: k}":                          "alarms.topic is not set",
	} {
		_, err := plan.Parse("prod", "prod.yaml", []byte(text+consumers))
		assert.ErrorContains(t, err, want)
	}
}
