package sidingcdk_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheBrakeHasItsAlarmAndItsRow(t *testing.T) {
	t.Parallel()
	forEachStage(t, func(t *testing.T, s *stage) {
		for _, c := range s.plan.Consumers {
			on, write := c.Handling.Retry.Brake > 0, s.onRows("dynamodb:PutItem", s.plan.Stage, c.Name+"#brake")
			assert.Equal(t, on, strings.Contains(toJSON(t, s.named(t, typeAlarm, c.Function.Name+"-outage").Properties), "BrakeSeconds"), c.Name)
			assert.Equal(t, on || c.Broker() != nil, s.policyOf(t, c.Function.Name).allows(write), c.Name)
			assert.True(t, s.policyFor(t, "Operator").allows(write), c.Name)
			assert.False(t, s.policyFor(t, "ReadOnly").allows(write), c.Name)
		}
	})
}

func TestTheArchiverIsDeployedBeforeAnyConsumer(t *testing.T) {
	t.Parallel()
	const function = "AWS::Lambda::Function"
	forEachStage(t, func(t *testing.T, s *stage) {
		for _, c := range s.plan.Consumers {
			assert.Contains(t, s.named(t, function, c.Function.Name).DependsOn, s.named(t, function, s.plan.Archiver.Name).id)
		}
	})
}
