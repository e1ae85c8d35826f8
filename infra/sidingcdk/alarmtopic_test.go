package sidingcdk_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/entry/testkit"
	"github.com/siding-dlq/siding/shared/plan"
)

// parametersOf returns the parameters of a stage's stack.
func parametersOf(t *testing.T, s *stage) map[string]map[string]any {
	t.Helper()
	text, err := os.ReadFile(s.file)
	require.NoError(t, err)
	var raw struct{ Parameters map[string]map[string]any }
	require.NoError(t, json.Unmarshal(text, &raw))
	return raw.Parameters
}

func TestAStageThatNobodyHearsNeedsAnAddressToDeploy(t *testing.T) {
	t.Parallel()
	prod := stageNamed(t, "prod")
	parameters := parametersOf(t, prod)
	require.Contains(t, parameters, "AlarmEmailProd")
	assert.NotContains(t, parameters["AlarmEmailProd"], "Default")
	assert.NotRegexp(t, parameters["AlarmEmailProd"]["AllowedPattern"], "")
	assert.Len(t, only(t, prod.where(typeSubscription, "Protocol", "email")).DependsOn, len(prod.all(typeAlarm)))
	assert.NotContains(t, parametersOf(t, stageNamed(t, "full")), "AlarmEmailFull")
}

const (
	pagerTopic = "arn:aws:sns:eu-west-1:123456789012:pager"
	pagerKey   = "arn:aws:kms:eu-west-1:123456789012:key/11111111-1111-1111-1111-111111111111"
)

var synthesizeOwnTopic = synthesizeOnce(func() (*plan.Plan, error) {
	return plan.Parse("pager", "pager.yaml", []byte("alarms: {topic: '"+pagerTopic+"', topic_kms_key: '"+pagerKey+"', email: a@example.com}\n"+
		"consumers: {slow: {handler: ./functions/drill, function_timeout: 15m}}"))
})

// ownTopicStage names a topic of the user's, and has a function with Lambda's longest timeout.
func ownTopicStage(t *testing.T) *stage {
	t.Helper()
	testkit.Require(t, "node")
	s, err := synthesizeOwnTopic()
	require.NoError(t, err)
	return s
}

func TestAlarmsAndNewCausesGoToTheUsersTopic(t *testing.T) {
	t.Parallel()
	s := ownTopicStage(t)
	assert.Empty(t, s.complaints)
	assert.Empty(t, s.all(typeTopic))
	assert.Len(t, s.where(typeSubscription, "TopicArn", pagerTopic), 1)
	assert.Len(t, s.where(typeAlarm, "AlarmActions", pagerTopic), len(s.all(typeAlarm)))
	assert.Contains(t, toJSON(t, s.named(t, typeFunction, s.plan.Archiver.Name).Properties["Environment"]), pagerTopic)
	archiver := s.policyOf(t, s.plan.Archiver.Name)
	assert.True(t, archiver.allows(request{"sns:Publish", pagerTopic, nil}))
	assert.True(t, archiver.allows(request{"kms:GenerateDataKey", pagerKey, keys{"kms:ViaService": {"sns.eu-west-1.amazonaws.com"}}}))
}
