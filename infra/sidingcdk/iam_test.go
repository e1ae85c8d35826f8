package sidingcdk_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func on(resource string, actions ...string) (all []permission) {
	for _, action := range actions {
		all = append(all, permission{action, resource})
	}
	return all
}

func TestRolesHoldExactlyThesePermissions(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "full")
	const bucket, prefix, measure = "arn:aws:s3:::archive", "siding-full-", "sqs:GetQueueAttributes"
	ledger := s.arn("dynamodb", "table/siding-full-ledger")
	queue := func(name string, actions ...string) []permission { return on(s.arn("sqs", prefix+name), actions...) }
	polled := func(name string, more ...string) []permission {
		return queue(name, append(more, "sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes")...)
	}
	consumer := func(name, fifo string) []permission {
		return slices.Concat(
			polled(name+"-retry"+fifo, "sqs:ChangeMessageVisibility", "sqs:SendMessage"),
			queue(name+"-dlq"+fifo, "sqs:SendMessage"),
			on(bucket+"/spills/"+name+"/*", "s3:PutObject", "s3:GetObject"), on(bucket, "s3:ListBucket"),
			on(ledger, "dynamodb:BatchGetItem", "dynamodb:BatchWriteItem", "dynamodb:PutItem", "dynamodb:DeleteItem", "dynamodb:Query"),
		)
	}
	secrets := s.consumer(t, "ordered").Function.Secrets
	rabbit := s.consumer(t, "rabbit").RabbitMQ
	rabbitSecret := slices.Concat(on(rabbit.SecretARN, "secretsmanager:GetSecretValue"), on(rabbit.SecretKeyARN, "kms:Decrypt"))

	for function, want := range map[string][]permission{
		"ordered": slices.Concat(
			consumer("ordered", ".fifo"), polled("ordered.fifo", "sqs:ChangeMessageVisibility"),
			on("*", "xray:PutTraceSegments", "xray:PutTelemetryRecords", "glue:GetSchemaVersion"),
			on("arn:aws:s3:::shop.payloads", "s3:ListBucket"), on("arn:aws:s3:::shop.payloads/*", "s3:GetObject"),
			on(secrets[0].ARN, "secretsmanager:GetSecretValue"), on(secrets[0].KMSKeyARN, "kms:Decrypt"),
			on(s.arn("ssm", "parameter/shop/token"), "ssm:GetParameter"), on(secrets[1].KMSKeyARN, "kms:Decrypt"),
		),
		"ranked": slices.Concat(
			consumer("ranked", ""),
			polled("ranked", "sqs:ChangeMessageVisibility"), polled("ranked-urgent", "sqs:ChangeMessageVisibility"),
			queue("ranked-timer", "sqs:SendMessage"),
			on(s.arn("sns", prefix+"trades.fifo"), "sns:Publish"),
			on(s.arn("dynamodb", "table/"+s.consumer(t, "ranked").Table.Name), "dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:UpdateItem",
				"dynamodb:DeleteItem", "dynamodb:BatchGetItem", "dynamodb:BatchWriteItem", "dynamodb:Query", "dynamodb:ConditionCheckItem"),
		),
		"rabbit": slices.Concat(
			consumer("rabbit", ""), on(ledger, "dynamodb:UpdateItem"), rabbitSecret, on(rabbit.BrokerARN, "mq:DescribeBroker"),
			on("*", "ec2:CreateNetworkInterface", "ec2:DeleteNetworkInterface", "ec2:AssignPrivateIpAddresses", "ec2:UnassignPrivateIpAddresses",
				"ec2:DescribeNetworkInterfaces", "ec2:DescribeSubnets", "ec2:DescribeVpcs", "ec2:DescribeSecurityGroups"),
		),
		"timer": slices.Concat(polled("ranked-timer", "sqs:SendMessage"), queue("ranked-retry", "sqs:SendMessage"), on(bucket+"/spills/ranked/*", "s3:PutObject")),
		"publish": slices.Concat(
			queue("ranked", "sqs:SendMessage", "sqs:GetQueueAttributes"), queue("ranked-urgent", "sqs:SendMessage", "sqs:GetQueueAttributes"),
			queue("ranked-dlq", "sqs:SendMessage"), on(bucket+"/spills/ranked/*", "s3:PutObject"),
			on(s.arn("sqs", "payments.fifo"), "sqs:SendMessage"),
			on(s.consumer(t, "configured").SQS.Existing.KMSKeyARN, "kms:Decrypt", "kms:GenerateDataKey"),
			on(s.arn("sns", prefix+"news"), "sns:Publish"), rabbitSecret,
		),
		"archiver": slices.Concat(
			polled("tuned-dlq"), polled("configured-dlq.fifo"), polled("ranked-dlq"), polled("ordered-dlq.fifo"), polled("rabbit-dlq"), polled("rabbit-dead-dlq"),
			on(bucket+"/letters/*", "s3:PutObject"), on(bucket+"/spills/*", "s3:GetObject"), on(bucket, "s3:ListBucket"),
			on(ledger, "dynamodb:BatchGetItem", "dynamodb:DeleteItem"),
			on(bucket+"/letters/*", "s3:GetObject"), on(bucket+"/summaries/*", "s3:GetObject", "s3:PutObject"), on(bucket, "s3:ListBucketVersions"),
			on(ledger, "dynamodb:Query", "dynamodb:DeleteItem"),
			on(s.arn("sns", prefix+"alarms"), "sns:Publish"), on(ledger, "dynamodb:PutItem", "dynamodb:Query"), on("*", "lambda:ListEventSourceMappings"),
			queue("ordered-retry.fifo", "sqs:SendMessage"), on(bucket+"/spills/ordered/*", "s3:PutObject"),
			// It counts the messages that are held.
			on(s.arn("sqs", "payments.fifo"), measure), queue("ordered.fifo", measure), queue("tuned-retry", measure), queue("ranked-retry", measure),
			queue("unmanaged-retry", measure), queue("rabbit-retry", measure), queue("rabbit-dead-retry", measure),
		),
	} {
		want = slices.Concat(want,
			on("*", "ec2:DeleteNetworkInterface", "ec2:UnassignPrivateIpAddresses", "ec2:DescribeNetworkInterfaces", "ec2:DescribeSubnets"),
			on(s.arn("logs", "log-group:/aws/lambda/"+prefix+function+":*"), "logs:CreateLogStream", "logs:PutLogEvents"),
			on(s.plan.KMSKeyARN, "kms:Decrypt", "kms:GenerateDataKey"),
		)
		assert.ElementsMatch(t, want, s.policyOf(t, prefix+function).permissions(), function)
	}
}

func (tpl template) onRows(action, stage string, partitionKeys ...string) request {
	return request{action, tpl.arn("dynamodb", "table/siding-"+stage+"-ledger"), keys{"dynamodb:LeadingKeys": partitionKeys}}
}

func TestArchiverWritesOnlyPlacesAndDeletesOnlyKeyLocksAndStatuses(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "local")
	p := s.policyOf(t, s.plan.Archiver.Name)
	assert.True(t, p.allows(s.onRows("dynamodb:DeleteItem", "local", "drill-kafka#holds#drill-0")))
	assert.True(t, p.allows(s.onRows("dynamodb:DeleteItem", "local", "drill-kafka#0#status", "drill-kafka#outcomes")))
	assert.False(t, p.allows(s.onRows("dynamodb:DeleteItem", "local", "drill-kafka#pauses")))
	assert.False(t, p.allows(s.onRows("dynamodb:BatchWriteItem", "local", "drill-kafka#outcomes")))
}

// S3 answers 403 for a missing object unless the caller may list the bucket.
func TestEveryReaderOfSpillsIsToldWhenOneIsMissing(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "full")
	for _, f := range s.plan.Functions() {
		p := s.policyOf(t, f.Name)
		reads := slices.ContainsFunc(p.permissions(), func(granted permission) bool { return granted.action == "s3:GetObject" })
		assert.Equal(t, reads, p.allows(request{"s3:ListBucket", "arn:aws:s3:::archive", nil}), f.Name)
	}
}

// One name starts with the other, so a careless prefix would let drill in.
func TestConsumerIsKeptFromTheArchiveAndItsNeighbour(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "dev")
	p := s.policyOf(t, "siding-dev-drill")
	rows := func(partitionKeys ...string) request {
		return s.onRows("dynamodb:BatchWriteItem", "dev", partitionKeys...)
	}
	assert.True(t, p.allows(rows("drill#a", "drill#b")))
	for _, r := range []request{
		rows("drill#a", "drill-fifo#a"),
		{"s3:GetObject", "arn:aws:s3:::archive/letters/consumer=drill/a", nil},
		{"s3:PutObject", "arn:aws:s3:::archive/letters/consumer=drill/a", nil},
		{"s3:DeleteObject", "arn:aws:s3:::archive/letters/consumer=drill/a", nil},
		{"s3:GetObject", "arn:aws:s3:::archive/spills/drill-fifo/a", nil},
		{"sqs:ReceiveMessage", s.arn("sqs", "siding-dev-drill-dlq"), nil},
		{"sqs:SendMessage", s.arn("sqs", "siding-dev-drill-fifo-dlq.fifo"), nil},
	} {
		assert.False(t, p.allows(r), "%v", r)
	}
}

func TestKeysAreUsableOnlyThroughTheServices(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "full")
	via := func(service string) keys { return keys{"kms:ViaService": {service + ".eu-west-1.amazonaws.com"}} }
	queueKey := s.consumer(t, "configured").SQS.Existing.KMSKeyARN
	for _, f := range s.plan.Functions() {
		p := s.policyOf(t, f.Name)
		for _, service := range []string{"sqs", "s3", "dynamodb"} {
			assert.True(t, p.allows(request{"kms:Decrypt", s.plan.KMSKeyARN, via(service)}), f.Name)
			assert.True(t, p.allows(request{"kms:GenerateDataKey", s.plan.KMSKeyARN, via(service)}), f.Name)
		}
		assert.False(t, p.allows(request{"kms:Decrypt", s.plan.KMSKeyARN, nil}), f.Name)
		// The one reads that queue and the other sends to it.
		assert.Equal(t, f.Name == "siding-full-configured" || f.Name == "siding-full-publish", p.allows(request{"kms:Decrypt", queueKey, via("sqs")}), f.Name)
	}
}

func TestStageFileGrantsAndVPCReachOnlyTheirConsumer(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "full")
	tuned, other := s.policyOf(t, "siding-full-tuned"), s.policyOf(t, "siding-full-configured")
	for _, r := range []request{
		{"dynamodb:PutItem", s.arn("dynamodb", "table/orders"), nil},
		{"ec2:CreateNetworkInterface", "*", nil},
	} {
		assert.True(t, tuned.allows(r), r.action)
		assert.False(t, other.allows(r), r.action)
	}
	fromCode := keys{"lambda:SourceFunctionArn": {s.arn("lambda", "function:siding-full-tuned")}}
	assert.False(t, tuned.allows(request{"ec2:DeleteNetworkInterface", "*", fromCode}))
}

func TestArchiverCannotReadADLQThatIsNotArchived(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "full")
	p := s.policyOf(t, s.plan.Archiver.Name)
	for _, c := range s.plan.Consumers {
		assert.Equal(t, c.Name != "unmanaged", p.allows(request{"sqs:ReceiveMessage", s.arn("sqs", c.DLQ.Name), nil}), c.Name)
	}
}
