package sidingcdk_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/e2e"
	"github.com/siding-dlq/siding/shared/entry/testkit"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

func TestTheOverviewPolicyCountsLettersAndCannotReadOne(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	p, err := plan.Load("../stages/local.yaml")
	require.NoError(t, err)
	r := run{plan: p}
	_, r.stack = e2e.Local(t, p)
	r.cli, err = testkit.Open(ctx, testkit.Target{Stage: p.Stage, Endpoint: r.stack.Endpoint()})
	require.NoError(t, err)
	r.template, err = readTemplate(stageNamed(t, "local").file, place{account: local.Account, region: local.Region, bucket: r.cli.Bucket})
	require.NoError(t, err)
	overview := r.policyFor(t, "Overview")

	archived := 0
	fail := func() {
		_, err := r.cli.Send(ctx, "drill", []testkit.Outgoing{{Body: `{"id":"a","do":"permanent"}`}})
		require.NoError(t, err)
		archived++
		require.Eventually(t, func() bool {
			letters, _, _ := r.cli.Letters(ctx, testkit.Filter{})
			return len(letters) == archived
		}, 2*time.Minute, 200*time.Millisecond)
	}
	fail()
	_, err = lambda.NewFromConfig(r.stack.Config()).Invoke(ctx, &lambda.InvokeInput{FunctionName: &p.Archiver.Name, Payload: []byte(`{"` + settings.SummarizeField + `":true}`)})
	require.NoError(t, err)
	fail() // this one is in no summary

	// The server refuses objects as S3 would under the policy. All that gets past it must be allowed.
	stack := testkit.Forward(t, r.stack.Endpoint())
	endpoint := testkit.Serve(t, func(w http.ResponseWriter, req *http.Request) {
		isObject := req.Method == http.MethodGet && strings.HasPrefix(req.URL.Path, "/"+r.cli.Bucket+"/") && !req.URL.Query().Has("list-type")
		if isObject && !overview.allows(request{"s3:GetObject", "arn:aws:s3:::" + req.URL.Path[1:], nil}) {
			w.WriteHeader(http.StatusForbidden)
			_, _ = io.WriteString(w, "<Error><Code>AccessDenied</Code></Error>")
			return
		}
		stack.ServeHTTP(w, req)
	})
	requests := r.requestsOf(func() {
		cli, err := testkit.Open(ctx, testkit.Target{Stage: p.Stage, Endpoint: endpoint})
		require.NoError(t, err)
		cli.Consumers[0].StrictOrder = true // so that the rows of blocked keys are read too
		statuses, _, err := cli.View(false).Status(ctx)
		require.NoError(t, err)
		assert.Equal(t, []any{"drill", 1, true}, []any{statuses[0].Consumer, statuses[0].OpenLetters, statuses[0].OpenLettersPartial})

		partial, view := false, cli.View(true)
		view.OnPartial = func() { partial = true }
		groups, _, err := view.Groups(ctx, testkit.Filter{})
		require.NoError(t, err)
		require.Len(t, groups, 1)
		assert.Equal(t, []any{1, "", true}, []any{groups[0].Count, groups[0].Example.Error, partial})
		assert.Contains(t, groups[0].Cause, "was rejected")

		_, _, err = view.Groups(ctx, testkit.Filter{Contains: "permanent"})
		assert.ErrorContains(t, err, "AccessDenied")
		_, _, err = view.Letters(ctx, testkit.Filter{})
		assert.ErrorContains(t, err, "AccessDenied")
	})
	for _, asked := range requests {
		assert.True(t, overview.allows(asked), "%v", asked)
	}
	for _, rows := range []string{"drill-kafka#markers", "drill-kafka#holds#drill-0", "drill-kafka#tally#drill-0#ab", "drill#rate#0"} {
		assert.True(t, overview.allows(r.onRows("dynamodb:Query", "local", rows)), rows)
	}
	for _, asked := range []request{
		{"s3:GetObject", "arn:aws:s3:::" + r.cli.Bucket + "/" + settings.SpillsPrefix + "a", nil},
		{"s3:GetObject", "arn:aws:s3:::" + r.cli.Bucket + "/" + settings.ParkedPrefixOf("drill") + "a", nil},
		{"sqs:ReceiveMessage", r.arn("sqs", "siding-local-drill-dlq"), nil},
		r.onRows("dynamodb:BatchGetItem", "local", "drill#delivery#a"),
	} {
		assert.False(t, overview.allows(asked), "%v", asked)
	}
}
