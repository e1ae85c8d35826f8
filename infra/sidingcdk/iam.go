package sidingcdk

import (
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// The policies are written out, because CDK's grant methods allow far too much. For example, a bucket's GrantWrite includes
// deleting. SQS and SNS batch actions are not listed, because the single-message action also allows them.

const (
	kmsDecrypt = "kms:Decrypt"
	kmsEncrypt = "kms:GenerateDataKey"
)

var (
	// mappingActions are the actions that Lambda's poller performs with the function's role.
	mappingActions = []string{"sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"}
	// consumeActions adds ChangeMessageVisibility, which a consumer uses to back off.
	consumeActions = slices.Concat(mappingActions, []string{"sqs:ChangeMessageVisibility"})
	sendActions    = []string{"sqs:SendMessage"}
	measureActions = []string{"sqs:GetQueueAttributes"}
	// itemActions are for a consumer's own table.
	itemActions = []string{
		"dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:UpdateItem", "dynamodb:DeleteItem",
		"dynamodb:BatchGetItem", "dynamodb:BatchWriteItem", "dynamodb:Query", "dynamodb:ConditionCheckItem",
	}
)

// anyConsumer stands for every consumer's name in a pattern of ledger rows.
const anyConsumer = "*"

func (s *Stage) consumerStatements(c *Consumer) []statement {
	p := c.plan
	// consumer.Once, the brake and strict order make conditional writes, which BatchWriteItem cannot do.
	rowActions := []string{"dynamodb:BatchGetItem", "dynamodb:BatchWriteItem", "dynamodb:PutItem", "dynamodb:DeleteItem", "dynamodb:Query"}
	all := []statement{
		allow(sendActions, s.queueARNs(p.Retry, p.DLQ)...),
		allow([]string{"s3:PutObject", "s3:GetObject"}, s.objects(settings.SpillsPrefixOf(p.Name))),
		s.missingSpillStatement(),
		s.onRows(rowActions, settings.LedgerPrefixOf(p.Name)+"*"),
	}
	if p.Handling.Rate.IsSet() {
		all = append(all, s.onRows([]string{"dynamodb:UpdateItem"}, settings.RateRows.Pattern(p.Name)))
	}
	if p.Handling.StrictOrder {
		all = append(all, allow([]string{"s3:GetObject", "s3:PutObject", "s3:DeleteObject"}, s.objects(settings.ParkedPrefixOf(p.Name))))
	}
	if p.Timer != nil {
		all = append(all, allow(sendActions, s.queueARNs(*p.Timer)...))
	}
	if p.SQS != nil && p.SQS.Existing != nil {
		all = append(all, s.onKey(p.SQS.Existing.KMSKeyARN, []string{kmsDecrypt}, "sqs"))
	}
	if c.Table != nil {
		all = append(all, allow(itemActions, *c.Table.TableArn()))
	}
	return append(all, s.readerStatement(p.Function, consumeActions))
}

func (s *Stage) archiverStatements() []statement {
	var heldIn []plan.Queue
	for _, c := range s.plan.Consumers {
		if q, holds := c.HeldIn(); holds {
			heldIn = append(heldIn, q)
		}
	}
	return []statement{
		s.readerStatement(s.plan.Archiver, mappingActions),
		// The archiver reads these queues' depth, so that a notification can say how many messages are held.
		allow(measureActions, s.queueARNs(heldIn...)...),
		allow([]string{"s3:PutObject"}, s.objects(settings.LettersPrefix)),
		allow([]string{"s3:GetObject"}, s.objects(settings.SpillsPrefix)),
		s.missingSpillStatement(),
		allow([]string{"dynamodb:BatchGetItem"}, *s.Table.TableArn()),
		// The archiver releases a key lock when a redrive policy has moved its envelope to the DLQ.
		s.onRows([]string{"dynamodb:DeleteItem"}, settings.KeyLockRows.Pattern(anyConsumer)),
		// The archiver reports new causes, and records which it has reported.
		allow([]string{"sns:Publish"}, s.plan.AlarmTopic.ARN(s.at)),
		s.onKey(s.plan.AlarmTopic.KMSKeyARN, []string{kmsDecrypt, kmsEncrypt}, "sns"),
		s.onRows([]string{"dynamodb:PutItem", "dynamodb:Query"}, settings.LedgerNotices),
	}
}

// missingSpillStatement makes S3 answer NoSuchKey for a missing spill. Without it S3 answers 403, which looks like a failure
// that is worth retrying. It has no s3:prefix condition, because AWS does not document that condition key for GetObject.
func (s *Stage) missingSpillStatement() statement {
	return allow([]string{"s3:ListBucket"}, *s.Bucket.BucketArn())
}

// readerStatement allows actions on the queues that have a mapping to f.
func (s *Stage) readerStatement(f plan.Function, actions []string) statement {
	var read []plan.Queue
	for _, c := range s.plan.Consumers {
		for _, q := range s.plan.QueuesOf(c) {
			if q.Mapping != nil && q.Reader == f.Name {
				read = append(read, q.Queue)
			}
		}
	}
	return allow(actions, s.queueARNs(read...)...)
}

// reachStatements allow sending to every queue, topic and broker in r.
func (s *Stage) reachStatements(r plan.Reach) []statement {
	var all []statement
	for _, q := range r.Send {
		all = append(all, allow(sendActions, s.queueARNs(q)...))
	}
	all = append(all, allow(measureActions, s.queueARNs(r.Measure...)...))
	for _, key := range r.QueueKeys {
		all = append(all, s.onKey(key, []string{kmsDecrypt, kmsEncrypt}, "sqs"))
	}
	for _, consumer := range r.Spills {
		all = append(all, allow([]string{"s3:PutObject"}, s.objects(settings.SpillsPrefixOf(consumer))))
	}
	for _, topic := range r.Topics {
		all = append(all, allow([]string{"sns:Publish"}, s.at.TopicARNPrefix+topic), s.onStageKey("sns"))
	}
	for _, broker := range r.Brokers {
		all = append(all, s.sourceOf(broker).publishStatements()...)
	}
	return all
}

// handlerStatements allow reading a function's secrets, payload buckets and schemas.
func (s *Stage) handlerStatements(f plan.Function) (all []statement) {
	for _, secret := range f.Secrets {
		if secret.ARN != "" {
			all = append(all, s.secretStatements(secret.KMSKeyARN, secret.ARN)...)
			continue
		}
		all = append(all,
			allow([]string{"ssm:GetParameter"}, s.arn("ssm", "parameter/"+strings.TrimPrefix(secret.Parameter, "/"))),
			s.onKey(secret.KMSKeyARN, []string{kmsDecrypt}, "ssm"))
	}
	for _, name := range f.PayloadBuckets {
		bucket := "arn:" + *s.Stack.Partition() + ":s3:::" + name
		// With ListBucket, S3 answers NoSuchKey for a missing object. See missingSpillStatement.
		all = append(all, allow([]string{"s3:GetObject"}, bucket+"/*"), allow([]string{"s3:ListBucket"}, bucket))
	}
	if f.GlueSchemas {
		all = append(all, allow([]string{"glue:GetSchemaVersion"}, "*"))
	}
	return all
}

func (s *Stage) secretStatements(key string, secrets ...string) []statement {
	return []statement{
		allow([]string{"secretsmanager:GetSecretValue"}, secrets...),
		s.onKey(key, []string{kmsDecrypt}, "secretsmanager"),
	}
}

func (s *Stage) queueARNs(queues ...plan.Queue) (arns []string) {
	for _, q := range queues {
		arn, _ := s.at.Queue(q)
		arns = append(arns, arn)
	}
	return arns
}

func (s *Stage) objects(prefix string) string { return *s.Bucket.ArnForObjects(new(prefix + "*")) }

// onRows limits actions to the ledger rows whose partition key fits a pattern.
func (s *Stage) onRows(actions []string, patterns ...string) statement {
	return allow(actions, *s.Table.TableArn()).when("ForAllValues:StringLike", "dynamodb:LeadingKeys", patterns...)
}

func (s *Stage) onStageKey(services ...string) statement {
	return s.onKey(s.plan.KMSKeyARN, []string{kmsDecrypt, kmsEncrypt}, services...)
}

// onKey allows a role to use a KMS key only through the given services, never directly.
// Lambda's poller is covered too, as it reads the queue with the function's role.
func (s *Stage) onKey(key string, actions []string, services ...string) statement {
	var via []string
	for _, service := range services {
		// kms:ViaService has this suffix in every partition.
		via = append(via, service+"."+*s.Stack.Region()+".amazonaws.com")
	}
	return allow(actions, key).when("StringEquals", "kms:ViaService", via...)
}
