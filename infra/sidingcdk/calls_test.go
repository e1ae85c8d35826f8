package sidingcdk_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/e2e"
	"github.com/siding-dlq/siding/shared/entry/testkit"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// run is stage local, running, with its template as if it were deployed there.
type run struct {
	plan  *plan.Plan
	stack *local.Stack
	cli   *testkit.Stage
	template
}

func TestTemplateAgainstAnEndToEndRun(t *testing.T) {
	t.Parallel()
	p, err := plan.Load("../stages/local.yaml")
	require.NoError(t, err)
	target, stack := e2e.Local(t, p)
	r := run{plan: p, stack: stack}
	r.cli, err = testkit.Open(t.Context(), testkit.Target{Stage: p.Stage, Endpoint: stack.Endpoint()})
	require.NoError(t, err)

	testkit.Together(t, map[string]func(*testing.T){
		"suite":    func(t *testing.T) { e2e.Run(t, target) },
		"features": func(t *testing.T) { e2e.RunFeatures(t, target) },
	})
	r.provokeRareCalls(t)
	r.template, err = readTemplate(stageNamed(t, "local").file, place{account: local.Account, region: local.Region, bucket: r.cli.Bucket})
	require.NoError(t, err)

	t.Run("people", r.checkPeople)
	t.Run("functions", r.checkFunctions)
	t.Run("athena", r.checkAthena)
}

// refused returns the calls of a function that p would not let through.
func refused(p policy, function string, calls []local.Call) (denied []local.Call) {
	for _, c := range calls {
		if c.Function == function && !p.allows(request{c.Action, c.Resource, keys{"dynamodb:LeadingKeys": c.PartitionKeys}}) {
			denied = append(denied, c)
		}
	}
	return denied
}

// provokeRareCalls has the functions make the calls that the suite makes only
// by luck, or never.
func (r run) provokeRareCalls(t *testing.T) {
	madeWithin := func(wait time.Duration, function, action, resource string) bool {
		matches := func(call local.Call) bool {
			return call.Function == "siding-local-"+function && call.Action == action && like([]string{resource}, call.Resource)
		}
		for end := time.Now().Add(wait); !slices.ContainsFunc(r.stack.Calls(), matches); time.Sleep(100 * time.Millisecond) {
			if time.Now().After(end) {
				return false
			}
		}
		return true
	}
	await := func(t *testing.T, function, action, resource string) {
		require.True(t, madeWithin(2*time.Minute, function, action, resource), "no %s by %s on %s", action, function, resource)
	}
	// sendUntil is for a message that has a time in it. A busy machine may deliver it after that time, so it is sent again.
	sendUntil := func(t *testing.T, action, resource string, send func()) {
		for range 4 {
			send()
			if madeWithin(30*time.Second, "drill", action, resource) {
				return
			}
		}
		t.Fatalf("no %s by drill on %s", action, resource)
	}
	const largest = 1 << 20
	testkit.Together(t, map[string]func(*testing.T){
		"a long wait moves a big message to the retry queue, by way of S3": func(t *testing.T) {
			// The waits are random, and the first two may both be short enough to spend in the source queue.
			sendUntil(t, "s3:GetObject", "*/spills/*", func() {
				start := fmt.Sprintf(`{"id":"spill","do":"unavailable","until":%s,"padding":"`, toJSON(t, time.Now().Add(20*time.Second)))
				_, err := r.cli.Send(t.Context(), "drill", []testkit.Outgoing{{Body: start + strings.Repeat("x", largest-len(start)-2) + `"}`}})
				require.NoError(t, err)
			})
		},
		"a short wait stays in the retry queue": func(t *testing.T) {
			c, err := r.cli.Consumer("drill")
			require.NoError(t, err)
			sendUntil(t, "sqs:ChangeMessageVisibility", "*-retry", func() {
				r.sendEnvelope(t, c.Queues.Retry, fmt.Sprintf(`"history":{"not_before":%s}`, toJSON(t, time.Now().Add(5*time.Second))))
			})
		},
		"rabbit": func(t *testing.T) {
			event, err := os.ReadFile(root + "/events/rabbitmq-drill.json")
			require.NoError(t, err)
			answer, err := r.cli.Invoke(t.Context(), "drill-rabbit", event)
			require.NoError(t, err)
			require.False(t, answer.Failed, "%s", answer.Payload)
			await(t, "drill-rabbit", "sqs:SendMessage", "*-dlq")
		},
		"an envelope that locks its key is redriven": func(t *testing.T) {
			c, err := r.cli.Consumer("drill-kafka")
			require.NoError(t, err)
			r.sendEnvelope(t, c.Queues.DLQ, `"hold":{"stream":"drill-0","key":"held","ticket":1}`)
			await(t, "archiver", "dynamodb:DeleteItem", "*")
		},
		"a wait goes round the timer again": func(t *testing.T) {
			c, err := r.cli.Consumer("drill")
			require.NoError(t, err)
			r.sendEnvelope(t, c.Queues.Timer, fmt.Sprintf(`"history":{"not_before":%s}`, toJSON(t, time.Now().Add(5*time.Hour))))
			await(t, "timer", "sqs:SendMessage", "*-drill-timer")
		},
		"an overflow letter spills": func(t *testing.T) {
			c, err := r.cli.Consumer("drill-limited")
			require.NoError(t, err)
			_, err = r.cli.SetPaused(t.Context(), c.Name, true, "")
			require.NoError(t, err)
			// More than fit, in case a poller's last receive takes some.
			for range 3 * c.Intake.MaxLength {
				_, err = sqs.NewFromConfig(r.stack.Config()).SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &c.Queues.Source.URL, MessageBody: new(healthy)})
				require.NoError(t, err)
			}
			post := toJSON(t, map[string]string{"consumer": c.Name, "message": strings.Repeat("x", largest)})
			// The publisher's count of the queue is cached.
			require.EventuallyWithT(t, func(c *assert.CollectT) {
				answer, err := http.Post(r.stack.Endpoint()+"/api/message/send", "application/json", strings.NewReader(post))
				require.NoError(c, err)
				require.NoError(c, answer.Body.Close())
				require.Equal(c, http.StatusAccepted, answer.StatusCode)
			}, 2*time.Minute, time.Second)
			await(t, "archiver", "s3:PutObject", "*/spills/drill-notices/*")
		},
	})
}

const healthy = `{"id":"healthy","do":"ok"}`

// sendEnvelope sends one in the form that docs/reference/formats.md gives, with one more field.
func (r run) sendEnvelope(t *testing.T, to settings.Queue, field string) {
	in := &sqs.SendMessageInput{
		QueueUrl:          &to.URL,
		MessageAttributes: map[string]types.MessageAttributeValue{"siding": {DataType: new("String"), StringValue: new("envelope")}},
		MessageBody:       new(fmt.Sprintf(`{"version":1,"born":%s,"message":{"id":"by-hand","body":"{}"},%s}`, toJSON(t, time.Now()), field)),
	}
	if to.FIFO {
		in.MessageGroupId, in.MessageDeduplicationId = new("by-hand"), new("by-hand")
	}
	_, err := sqs.NewFromConfig(r.stack.Config()).SendMessage(t.Context(), in)
	require.NoError(t, err)
}

func (r run) checkFunctions(t *testing.T) {
	calls, policies := r.stack.Calls(), map[string]policy{}
	for _, f := range r.plan.Functions() {
		policies[f.Name] = r.policyOf(t, f.Name)
		assert.Empty(t, refused(policies[f.Name], f.Name, calls), f.Name)
	}
	ledger := r.arn("dynamodb", "table/"+r.plan.TableName)
	for _, c := range calls {
		require.Contains(t, policies, c.Function)
		if c.Resource == ledger {
			// A call with no keys would meet any LeadingKeys condition.
			require.NotEmpty(t, c.PartitionKeys)
		}
	}

	// The check fails without each of these, so the run did use each of them.
	const prefix, send, hide = "siding-local-", "sqs:SendMessage", "sqs:ChangeMessageVisibility"
	objects := "arn:aws:s3:::" + r.cli.Bucket + "/"
	queue := func(name string, actions ...string) []permission { return on(r.arn("sqs", prefix+name), actions...) }
	rows := func(more ...string) []permission {
		return on(ledger, append(more, "dynamodb:BatchGetItem", "dynamodb:BatchWriteItem")...)
	}
	orders, _ := r.plan.Consumer("orders")
	for function, needs := range map[string][]permission{
		"drill": slices.Concat(
			queue("drill", hide), queue("drill-retry", send, hide), queue("drill-dlq", send), queue("drill-timer", send),
			on(objects+"spills/drill/*", "s3:PutObject", "s3:GetObject"), rows(),
		),
		"drill-fifo": slices.Concat(
			queue("drill-fifo.fifo", hide), queue("drill-fifo-dlq.fifo", send), on(objects+"spills/drill-fifo/*", "s3:PutObject"), rows(),
		),
		"drill-kafka": slices.Concat(
			queue("drill-kafka-retry.fifo", send, hide), queue("drill-kafka-dlq.fifo", send),
			on(objects+"spills/drill-kafka/*", "s3:PutObject"), rows("dynamodb:Query", "dynamodb:PutItem", "dynamodb:DeleteItem"),
		),
		"drill-rabbit": slices.Concat(queue("drill-rabbit-dlq", send), rows()),
		"orders":       slices.Concat(queue("orders", send), on(r.arn("dynamodb", "table/"+orders.Table.Name), "dynamodb:PutItem")),
		"timer":        slices.Concat(queue("drill-retry", send), queue("drill-timer", send)),
		"publish": slices.Concat(
			queue("drill", send), queue("drill-priority-urgent", send), queue("drill-limited", "sqs:GetQueueAttributes"),
			on(r.arn("sns", prefix+"drills"), "sns:Publish"), queue("drill-limited-dlq", send), on(objects+"spills/drill-limited/*", "s3:PutObject"),
		),
		"archiver": slices.Concat(
			on(objects+"letters/*", "s3:PutObject"), on(objects+"spills/*", "s3:GetObject"), on(ledger, "dynamodb:BatchGetItem", "dynamodb:DeleteItem"),
			queue("drill-notices-retry", send), on(objects+"spills/drill-notices/*", "s3:PutObject"),
		),
	} {
		for _, needed := range needs {
			assert.NotEmpty(t, refused(policies[prefix+function].without(needed), prefix+function, calls), "%s never used %v", function, needed)
		}
	}
}
