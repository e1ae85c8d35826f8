package archiver_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/lambdas/archiver"
	"github.com/siding-dlq/siding/shared/settings"
)

// mappingsByFunction holds each function's State, StateTransitionReason, LastProcessingResult and EventSourceArn.
type mappingsByFunction map[string][4]string

func (all mappingsByFunction) ListEventSourceMappings(_ context.Context, in *lambda.ListEventSourceMappingsInput, _ ...func(*lambda.Options)) (*lambda.ListEventSourceMappingsOutput, error) {
	m, found := all[*in.FunctionName]
	if !found {
		return nil, errors.New("no such function")
	}
	return &lambda.ListEventSourceMappingsOutput{EventSourceMappings: []types.EventSourceMappingConfiguration{
		{}, {State: &m[0], StateTransitionReason: &m[1], LastProcessingResult: &m[2], EventSourceArn: &m[3]},
	}}, nil
}

func TestOnlyAPollerWithAProblemIsCounted(t *testing.T) {
	const refused = "PROBLEM: Connection error."
	var log strings.Builder
	a := archiver.New(settings.Archiver{
		Stage: settings.Stage{Name: "prod"}, BrokerConsumers: []string{"missing", "well", "idle", "paused", "cut-off", "given-up"},
	}, awsdeps.Deps{Now: time.Now, Output: &log})
	a.Mappings = mappingsByFunction{
		"siding-prod-well":     {"Enabled", "USER_INITIATED", "OK"},
		"siding-prod-idle":     {"Enabled", "USER_INITIATED", "No records processed"},
		"siding-prod-paused":   {"Disabled", "USER_INITIATED", refused},
		"siding-prod-cut-off":  {"Enabled", "USER_INITIATED", refused},
		"siding-prod-given-up": {"Disabled", refused, ""},
	}
	require.ErrorContains(t, a.CheckPollers(t.Context()), "the poller of missing")
	lines := strings.Split(strings.TrimSpace(log.String()), "\n")
	require.Len(t, lines, 2)
	assert.Contains(t, lines[0], `"Consumer":"cut-off","PollerProblems":1`)
	assert.Contains(t, lines[1], `"Consumer":"given-up","PollerProblems":1`)
}

func TestAPauseIsAProblemOnAStreamThatExpires(t *testing.T) {
	var log strings.Builder
	a := archiver.New(settings.Archiver{Stage: settings.Stage{Name: "prod"}, BrokerConsumers: []string{"clicks"}}, awsdeps.Deps{Now: time.Now, Output: &log})
	a.Mappings = mappingsByFunction{"siding-prod-clicks": {"Disabled", "USER_INITIATED", "OK", "arn:aws:kinesis:us-east-1:000000000000:stream/clicks"}}
	require.NoError(t, a.CheckPollers(t.Context()))
	assert.Contains(t, log.String(), settings.MetricPollerProblems)
}
