package sidingcdk_test

import (
	"encoding/json"
	"flag"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/e2e"
	"github.com/siding-dlq/siding/shared/entry/testkit"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/settings"
)

// For scripts/localstack.
var (
	localStackPort  = flag.Int("localstack-port", 0, "deploy to the LocalStack at this port of localhost, in place of moto")
	localStackStage = flag.String("localstack-stage", "e2e", "the stage to deploy there")
)

func TestDeploy(t *testing.T) {
	t.Parallel()
	testkit.Require(t, "cdk")
	if *localStackPort != 0 {
		localStack := emulator{*localStackPort}
		localStack.cdk(t, "bootstrap", *localStackStage)
		localStack.deploy(t, *localStackStage)
		e2e.Run(t, e2e.Deployed(*localStackStage, local.Config(localStack.endpoint(), emulatorRegion)))
		return
	}

	// Only dev's deploy runs the app, which the tests have already run for the rest.
	moto := emulator{testkit.StartMoto(t)}
	moto.cdk(t, "bootstrap", "prod", "--app", stageNamed(t, "prod").dir)
	attach := func(t *testing.T, s *stage) e2e.Target {
		moto.releaseQueues(t, s.plan)
		target, _ := e2e.Attached(t, s.plan, moto.oneCallAtATime(t))
		return target
	}
	// Each stage waits out its archiver's interval, so they wait together.
	testkit.Together(t, map[string]func(*testing.T){
		"prod": func(t *testing.T) {
			s := stageNamed(t, "prod")
			moto.cdk(t, "deploy", "prod", "--app", s.dir, "--require-approval", "never", "--parameters", "AlarmEmailProd=on-call@example.com")
			poison(t, attach(t, s), "orders")
		},
		"dev": func(t *testing.T) {
			file := moto.deploy(t, "dev")
			// So what the other tests say of a stage holds for what the CLI deploys.
			s := stageNamed(t, "dev")
			deployed, err := readTemplate(file, s.place)
			require.NoError(t, err)
			require.Len(t, deployed.Resources, len(s.Resources))
			for id, r := range s.Resources {
				assert.Equal(t, r.Properties, deployed.Resources[id].Properties, id)
			}
			target := attach(t, s)
			// A process that hangs or crashes can cost minutes at dev's visibility
			// timeout, and moto redelivers a FIFO group out of order.
			target.Scenarios = []e2e.Scenario{
				e2e.Healthy, e2e.Flaky, e2e.Failing, e2e.Permanent, e2e.Malformed, e2e.Panic,
				e2e.Unavailable, e2e.Attributes, e2e.Large, e2e.Imitation, e2e.Foreign,
			}
			e2e.Run(t, target)
		},
	})
}

// poison follows one bad message into the bucket, in a stage that has no drill function.
func poison(t *testing.T, target e2e.Target, consumer string) {
	const body = "not an order"
	stage := parameter[settings.Stage](t, target.Config, settings.StageParameter(target.Stage))
	queues := parameter[settings.DeployedConsumer](t, target.Config, settings.ConsumerParameter(target.Stage, consumer)).Queues
	sent, err := sqs.NewFromConfig(target.Config).SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &queues.Source.URL, MessageBody: new(body)})
	require.NoError(t, err)

	letters := testkit.NewArchiveReader(s3.NewFromConfig(target.Config), stage.Bucket)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var found letter.Letter
		for l, err := range letters.Letters(t.Context(), testkit.ArchiveQuery{Consumer: consumer}) {
			require.NoError(c, err)
			found = l
		}
		require.Equal(c, *sent.MessageId, found.ID)
		assert.Equal(c, letter.Malformed, found.Reason)
		assert.Equal(c, body, found.Message.Body)
	}, 4*time.Minute, time.Second)
}

func parameter[T any](t *testing.T, cfg aws.Config, name string) T {
	t.Helper()
	out, err := ssm.NewFromConfig(cfg).GetParameter(t.Context(), &ssm.GetParameterInput{Name: &name})
	require.NoError(t, err)
	return decode[T](t, json.RawMessage(*out.Parameter.Value))
}
