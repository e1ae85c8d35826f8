package sidingcdk_test

import (
	"cmp"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

func (s *stage) locations(t *testing.T) plan.Locations {
	return plan.Locations{
		Bucket: s.bucket, FailureBucket: "failures", Table: s.plan.TableName, QueueURLPrefix: s.queueURL(""), TopicARNPrefix: s.arn("sns", ""),
		Queue: func(q plan.Queue) (string, string) { return s.arn("sqs", q.Name), s.queueURL(q.Name) },
		Kafka: func(k plan.KafkaSource) settings.KafkaTopic {
			if k.OnOwnCluster() {
				k.ClusterARN, k.Brokers = s.output(t, "ClusterARN"), []string{s.output(t, "BootstrapBrokers")}
			}
			return k.KafkaTopic
		},
		Stream: func(source plan.StreamSource) string {
			if source.Table != "" {
				return s.named(t, typeTable, source.Table).id + ".StreamArn"
			}
			return cmp.Or(source.ARN, s.arn("kinesis", "stream/"+source.Name))
		},
	}
}

func (tpl template) environment(t *testing.T, function string) map[string]string {
	t.Helper()
	return decode[struct{ Variables map[string]string }](t, tpl.named(t, typeFunction, function).Properties["Environment"]).Variables
}

// assetKey is the hash that names a function's code.
func (tpl template) assetKey(t *testing.T, function string) string {
	t.Helper()
	return strings.TrimSuffix(decode[struct{ S3Key string }](t, tpl.named(t, typeFunction, function).Properties["Code"]).S3Key, ".zip")
}

func TestFunctionsFollowThePlan(t *testing.T) {
	t.Parallel()
	forEachStage(t, func(t *testing.T, s *stage) {
		for _, f := range s.plan.Functions() {
			logs := "/aws/lambda/" + f.Name
			assert.Subset(t, s.named(t, typeFunction, f.Name).Properties, map[string]any{
				"Runtime":       "provided.al2023",
				"Architectures": []any{"arm64"},
				"Handler":       "bootstrap",
				"MemorySize":    float64(f.MemoryMB),
				"Timeout":       f.Timeout.Seconds(),
				"LoggingConfig": map[string]any{"LogFormat": "Text", "LogGroup": logs},
			})
			assert.EqualValues(t, s.plan.LogRetentionDays, s.named(t, typeLogGroup, logs).Properties["RetentionInDays"])
			env := s.environment(t, f.Name)
			if want := s.plan.Environment(f, s.locations(t), env[settings.EnvBuild]); len(want)+len(env) > 0 { // the watcher has none
				assert.Equal(t, want, env)
			}
			loop := s.named(t, typeFunction, f.Name).Properties["RecursiveLoop"]
			assert.Equal(t, f.Package == plan.TimerPackage, loop == "Allow", "only the timer may loop: %s", f.Name)
		}
	})
}

func TestFunctionJoinsItsVPC(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "full")
	assert.JSONEq(t, `{"SubnetIds": ["subnet-0a1b2c3d", "subnet-1a1b2c3d"], "SecurityGroupIds": ["sg-0a1b2c3d"]}`,
		toJSON(t, s.named(t, typeFunction, "siding-full-tuned").Properties["VpcConfig"]))
	assert.NotContains(t, s.named(t, typeFunction, "siding-full-configured").Properties, "VpcConfig")
}

func TestManifestDescribesTheStage(t *testing.T) {
	t.Parallel()
	forEachStage(t, func(t *testing.T, s *stage) {
		deployed := map[string]string{}
		for _, r := range s.all("AWS::SSM::Parameter") {
			deployed[r.name()] = r.Properties["Value"].(string)
		}
		assert.Equal(t, s.plan.Parameters(s.locations(t)), deployed)
	})
}

func TestMappingsFollowThePlanAndWaitForThePolicy(t *testing.T) {
	t.Parallel()
	forEachStage(t, func(t *testing.T, s *stage) {
		count := 0
		if s.plan.Watcher != nil {
			count = len(s.plan.Watcher.Topics)
		}
		check := func(function string, q plan.Queue, m plan.Mapping) {
			count++
			want := map[string]any{
				"FunctionName":          function,
				"EventSourceArn":        s.arn("sqs", q.Name),
				"BatchSize":             float64(m.BatchSize),
				"FunctionResponseTypes": []any{"ReportBatchItemFailures"},
			}
			if m.Window > 0 {
				want["MaximumBatchingWindowInSeconds"] = m.Window.Seconds()
			}
			if m.MaxConcurrency > 0 {
				want["ScalingConfig"] = map[string]any{"MaximumConcurrency": float64(m.MaxConcurrency)}
			}
			mapping := only(t, s.where(typeMapping, "EventSourceArn", s.arn("sqs", q.Name)))
			assert.Equal(t, want, mapping.Properties)
			assert.Contains(t, mapping.DependsOn, s.policyResource(t, function).id)
			for _, action := range []string{"sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"} {
				assert.True(t, s.policyOf(t, function).allows(request{action, s.arn("sqs", q.Name), nil}), "%s on %s", action, q.Name)
			}
		}
		for _, c := range s.plan.Consumers {
			for _, q := range s.plan.QueuesOf(c) {
				if q.Mapping != nil {
					check(q.Reader, q.Queue, *q.Mapping)
				}
			}
			if c.SQS == nil {
				count++
			}
		}
		assert.Len(t, s.all(typeMapping), count)
	})
}

func redrivePolicy(s *stage, c plan.Consumer) string {
	return fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":%d}`, s.arn("sqs", c.DLQ.Name), c.SQS.Queue.MaxReceiveCount)
}

func TestExistingQueueIsConfiguredBeforeItIsPolled(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "full")
	c := s.consumer(t, "configured")
	configurer := only(t, s.configured("Queue"))
	assert.Equal(t, map[string]any{
		"ARN": c.SQS.Existing.ARN, "URL": s.queueURL("payments.fifo"), "DLQ": s.arn("sqs", c.DLQ.Name), "Function": c.Function.Name,
		"VisibilityTimeout": fmt.Sprint(c.SQS.Queue.Visibility.Seconds()), "RedrivePolicy": redrivePolicy(s, c), "Retention": "345600",
	}, configurer.Properties["Queue"])
	assert.Contains(t, only(t, s.where(typeMapping, "EventSourceArn", c.SQS.Existing.ARN)).DependsOn, configurer.id)

	p := s.policyOf(t, strings.TrimPrefix(configurer.Properties["ServiceToken"].(string), s.arn("lambda", "function:")))
	assert.True(t, p.allows(request{"sqs:SetQueueAttributes", c.SQS.Existing.ARN, nil}))
	assert.False(t, p.allows(request{"sqs:SetQueueAttributes", s.arn("sqs", "billing"), nil}))
}

func TestOwnerOfAnUnmanagedQueueIsToldWhatToSet(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "full")
	c := s.consumer(t, "unmanaged")
	var told []any
	for id, output := range s.Outputs {
		if strings.Contains(id, "unmanagedSet") {
			told = append(told, output.Value)
		}
	}
	assert.ElementsMatch(t, []any{fmt.Sprint(c.SQS.Queue.Visibility.Seconds()), redrivePolicy(s, c)}, told)
}

func TestAssetsAreReproducibleArm64Binaries(t *testing.T) {
	t.Parallel()
	dev, prod := stageNamed(t, "dev"), stageNamed(t, "prod")
	// Separate builds, into separate folders.
	assert.Equal(t, dev.assetKey(t, "siding-dev-orders"), prod.assetKey(t, "siding-prod-orders"))
	assert.Equal(t, dev.assetKey(t, "siding-dev-archiver"), prod.assetKey(t, "siding-prod-archiver"))
	assert.NotEqual(t, dev.assetKey(t, "siding-dev-orders"), dev.assetKey(t, "siding-dev-drill"))

	builds, err := os.ReadDir(filepath.Join(dev.dir, "siding-build"))
	require.NoError(t, err)
	assert.Less(t, len(builds), len(dev.plan.Functions()), "drill and drill-fifo share a build")

	bootstrap := filepath.Join(dev.dir, "asset."+dev.assetKey(t, "siding-dev-orders"), "bootstrap")
	info, err := buildinfo.ReadFile(bootstrap)
	require.NoError(t, err)
	how := map[string]string{}
	for _, setting := range info.Settings {
		how[setting.Key] = setting.Value
	}
	assert.Subset(t, how, map[string]string{"GOOS": "linux", "GOARCH": "arm64", "CGO_ENABLED": "0", "-trimpath": "true", "-tags": "lambda.norpc"})
	assert.NotContains(t, how, "vcs.revision")

	code, err := os.ReadFile(bootstrap)
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprintf("%.6x", sha256.Sum256(code)), dev.environment(t, "siding-dev-orders")[settings.EnvBuild])
}
