package sidingcdk_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/entry/testkit"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/local"
)

// paused is the consumer whose mappings the operator changes.
const paused = "drill-priority"

// requestsOf returns what the CLI's operations ask of AWS during do.
func (r run) requestsOf(do func()) (requests []request) {
	var mu sync.Mutex
	r.stack.SetHook(func(c local.Call) error {
		if c.Function != "" {
			return nil
		}
		asked := request{c.Action, c.Resource, keys{"dynamodb:LeadingKeys": c.PartitionKeys}}
		if c.Action == "lambda:UpdateEventSourceMapping" {
			asked.keys["lambda:FunctionArn"] = []string{r.arn("lambda", "function:siding-local-"+paused)}
		}
		mu.Lock()
		defer mu.Unlock()
		requests = append(requests, asked)
		return nil
	})
	defer r.stack.SetHook(nil)
	do()
	return requests
}

func (r run) checkPeople(t *testing.T) {
	looks, acts := r.requestsOf(func() { r.look(t) }), r.requestsOf(func() { r.act(t) })
	looker, operator := r.policyFor(t, "ReadOnly"), r.policyFor(t, "Operator")
	for _, asked := range looks {
		assert.True(t, looker.allows(asked), "%v", asked)
	}
	used := map[string]bool{}
	for _, asked := range slices.Concat(looks, acts) {
		used[asked.action] = true
		assert.True(t, operator.allows(asked), "%v", asked)
	}
	for _, granted := range looker.permissions() {
		assert.True(t, slices.ContainsFunc(looks, func(asked request) bool { return asked.action == granted.action }), "looking never needs %v", granted)
	}
	for _, granted := range operator.permissions() {
		// The local stack has no secrets.
		assert.True(t, used[granted.action] || strings.HasPrefix(granted.action, "secretsmanager:"), "an operator never needs %v", granted)
	}

	assert.True(t, operator.allows(r.onRows("dynamodb:PutItem", "local", "drill#once#a")), "discard --took-effect")
	letters := "arn:aws:s3:::" + r.cli.Bucket + "/letters/consumer=drill/a"
	for _, asked := range []request{
		{"s3:PutObject", letters, nil},
		{"s3:DeleteObject", letters, nil},
		r.onRows("dynamodb:PutItem", "local", "drill#outcomes"),
		{"sqs:SendMessage", r.arn("sqs", "siding-local-eu-drill-retry"), nil},
		{"lambda:UpdateEventSourceMapping", r.arn("lambda", "event-source-mapping:a"), keys{"lambda:FunctionArn": {r.arn("lambda", "function:"+r.plan.Archiver.Name)}}},
	} {
		assert.False(t, operator.allows(asked), "%v", asked)
	}
}

func (r run) look(t *testing.T) {
	cli, err := testkit.Open(t.Context(), testkit.Target{Stage: r.plan.Stage, Endpoint: r.stack.Endpoint()})
	require.NoError(t, err)
	_, _, err = cli.View(false).Status(t.Context())
	require.NoError(t, err)
	groups, _, err := cli.Groups(t.Context(), testkit.Filter{})
	require.NoError(t, err)
	require.NotEmpty(t, groups)
	_, _, err = cli.Find(t.Context(), groups[0].Example.Consumer, groups[0].Example.ID)
	require.NoError(t, err)
	_, _, err = cli.PlanReplay(t.Context(), testkit.Filter{Consumer: "drill"})
	require.NoError(t, err)
}

func (r run) act(t *testing.T) {
	ctx, cli := t.Context(), r.cli
	rejected := testkit.Filter{Consumer: "drill", Reasons: []letter.Reason{letter.Rejected}}
	discard, _, err := cli.PlanDiscard(ctx, rejected)
	require.NoError(t, err)
	_, err = discard.Apply(ctx, "a test")
	require.NoError(t, err)
	restore, _, err := cli.PlanRestore(ctx, rejected)
	require.NoError(t, err)
	_, err = restore.Apply(ctx, "a test")
	require.NoError(t, err)

	// They all fail again, and the suite's largest goes by way of S3.
	rejected.Reasons = append(rejected.Reasons, letter.Malformed)
	again, _, err := cli.PlanReplay(ctx, rejected)
	require.NoError(t, err)
	progress, err := again.Run(ctx, testkit.ReplayOptions{Wait: true, Tolerate: again.Letters})
	require.ErrorIs(t, err, testkit.ErrFailedAgain)
	require.Equal(t, again.Letters, progress.FailedAgain)

	for _, pause := range []bool{true, false} {
		_, err = cli.SetPaused(ctx, paused, pause, "")
		require.NoError(t, err)
	}
	for to, m := range map[string]testkit.Outgoing{"drill-limited": {Body: healthy}, "drills": {Body: healthy}, "drill-kinesis": {Body: healthy, Key: "k"}, paused: {Body: healthy, Priority: "low"}} {
		results, err := cli.Send(ctx, to, []testkit.Outgoing{m})
		require.NoError(t, err)
		require.True(t, results[0].Err == nil || results[0].DeadLettered, "%v", results[0].Err)
	}
	_, err = cli.Invoke(ctx, "drill", []byte("{}"))
	require.NoError(t, err)
}
