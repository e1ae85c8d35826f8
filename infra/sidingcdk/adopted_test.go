package sidingcdk_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/infra/sidingcdk"
	"github.com/siding-dlq/siding/shared/entry/testkit"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

var deployAdopted = flag.Bool("deploy-adopted", false, "also deploy the stage of 50 adopted DLQs to moto")

// fiftyAdopted has long names, and queues with the longest. Every tenth is FIFO and has a key.
func fiftyAdopted() (*plan.Plan, error) {
	const place = emulatorRegion + ":123456789012:"
	text := "retain: false\nconsumers:\n"
	for i := range 50 {
		queue, suffix, key := fmt.Sprintf("arn:aws:sqs:%s%s%02d", place, strings.Repeat("q", 69), i), "", ""
		if i%10 == 0 {
			suffix, key = ".fifo", fmt.Sprintf(`, kms_key: "arn:aws:kms:%skey/%d"`, place, i)
		}
		text += fmt.Sprintf("  %s%02d: {sqs: {arn: %q, dead_letters: true, replay_to: %q, error_attribute: error%s}}\n",
			strings.Repeat("c", 38), i, queue+"-dlq"+suffix, queue+suffix, key)
	}
	return plan.Parse("adopting", "adopting.yaml", []byte(text))
}

var synthesizeFiftyAdopted = sync.OnceValues(func() (*stage, error) {
	p, err := fiftyAdopted()
	if err != nil {
		return nil, err
	}
	inCDK.Lock()
	defer inCDK.Unlock()
	app := validatingApp(p)
	// ARNs this long do not fit in one policy.
	app.Node().SetContext(new("siding:policies:"+p.Stage), 2)
	made, err := sidingcdk.NewStack(app, p, sidingcdk.Props{Root: root})
	if err != nil {
		return nil, err
	}
	s, err := assemble(app, made.Stack, p)
	if err != nil {
		return nil, err
	}
	// The stage must be in its queues' region.
	s.region = emulatorRegion
	s.template, err = readTemplate(s.file, s.place)
	return s, err
})

func fiftyAdoptedStage(t *testing.T) *stage {
	t.Helper()
	testkit.Require(t, "node")
	slowFirst()
	s, err := synthesizeFiftyAdopted()
	require.NoError(t, err)
	return s
}

func TestAnAdoptedBacklogOutlivesARollbackAndADestroy(t *testing.T) {
	t.Parallel()
	s := fiftyAdoptedStage(t)
	require.False(t, s.plan.Retain)
	for _, resourceType := range []string{typeBucket, "AWS::S3::BucketPolicy"} {
		r := only(t, s.all(resourceType))
		assert.Equal(t, []string{"Retain", "Retain"}, []string{r.DeletionPolicy, r.UpdateReplacePolicy}, resourceType)
	}
	assert.Empty(t, s.where(typeCustom, "BucketName", s.bucket), "nothing empties the bucket")
}

func TestFiftyAdoptedDLQsFit(t *testing.T) {
	t.Parallel()
	s := fiftyAdoptedStage(t)
	assert.Empty(t, s.complaints, toJSON(t, s.complaints))

	info, err := os.Stat(s.file)
	require.NoError(t, err)
	t.Logf("%d resources in %d bytes", len(s.Resources), info.Size())
	assert.Less(t, info.Size(), int64(templateBytes))
	assert.Empty(t, s.all(typeQueue), "an adopted queue is never created")
	assert.Len(t, s.all(typeMapping), 50)
	for limit, resourceType := range map[int]string{managedPolicySize: typeManaged, rolePoliciesSize: typePolicy} {
		for _, r := range s.all(resourceType) {
			assert.LessOrEqual(t, len(toJSON(t, r.Properties["PolicyDocument"])), limit, r.id)
		}
	}
	for _, r := range s.all(typeFunction) {
		assert.LessOrEqual(t, len(toJSON(t, r.Properties["Environment"])), 4096, r.id)
	}
	for _, r := range s.all("AWS::SSM::Parameter") {
		assert.LessOrEqual(t, len(toJSON(t, r.Properties["Value"])), 4096, r.id)
	}
	operator, reader := s.policyFor(t, "Operator"), s.policyFor(t, "ReadOnly")
	for _, a := range s.plan.Adopted {
		assert.True(t, operator.allows(request{"sqs:SendMessage", a.ReplayToARN, nil}))
		assert.True(t, reader.allows(request{"sqs:GetQueueAttributes", a.ARN, nil}))
		assert.False(t, reader.allows(request{"sqs:SendMessage", a.ReplayToARN, nil}))
	}
	archiver := s.policyOf(t, s.plan.Archiver.Name)
	mayPut := func(partition string) bool {
		return archiver.allows(request{"dynamodb:PutItem", s.arn("dynamodb", "table/"+s.plan.TableName), keys{"dynamodb:LeadingKeys": {partition}}})
	}
	assert.True(t, mayPut("billing#a#returns"))
	assert.False(t, mayPut("billing#a#status"))

	if *deployAdopted {
		deployFiftyAdopted(t, s)
	}
}

func deployFiftyAdopted(t *testing.T, s *stage) {
	moto := emulator{testkit.StartMoto(t)}
	cfg := local.Config(moto.endpoint(), emulatorRegion)
	for _, a := range s.plan.Adopted {
		_, err := sqs.NewFromConfig(cfg).CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: &a.DLQ.Name, Attributes: a.DLQ.Attributes("")})
		require.NoError(t, err)
	}
	moto.cdk(t, "bootstrap", s.plan.Stage, "--app", s.dir)
	moto.cdk(t, "deploy", s.plan.Stage, "--app", s.dir, "--require-approval", "never")
	for _, a := range s.plan.Adopted {
		deployed := parameter[settings.DeployedConsumer](t, cfg, settings.ConsumerParameter(s.plan.Stage, a.Name))
		assert.Equal(t, a.ReplayToARN, deployed.Queues.Source.ARN)
	}
}
