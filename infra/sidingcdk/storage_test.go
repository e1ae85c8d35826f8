package sidingcdk_test

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// If this fails, mend the constructs and not the test: under a new logical id or
// a new name, a deploy would replace a user's queue, table or bucket. Only a new
// line in a stage file earns a new line in testdata/pinned.
func TestLogicalIDsAndNamesNeverChange(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"dev", "prod", "full"} {
		s := stageNamed(t, name)
		var lines []string
		for _, r := range slices.Concat(s.all(typeQueue), s.all(typeTable), s.all(typeBucket)) {
			physical := r.name()
			if physical == r.id {
				physical = "(generated)"
			}
			lines = append(lines, r.id+" "+physical+"\n")
		}
		slices.Sort(lines)
		pinned, err := os.ReadFile("testdata/pinned/" + name + ".txt")
		require.NoError(t, err)
		assert.Equal(t, string(pinned), strings.Join(lines, ""))
	}
}

func createdQueues(p *plan.Plan, c plan.Consumer) (queues []plan.Queue) {
	for _, q := range p.QueuesOf(c) {
		if q.Existing == nil {
			queues = append(queues, q.Queue)
		}
	}
	return queues
}

func TestQueuesFollowThePlan(t *testing.T) {
	t.Parallel()
	forEachStage(t, func(t *testing.T, s *stage) {
		count := 0
		for _, c := range s.plan.Consumers {
			for _, q := range createdQueues(s.plan, c) {
				count++
				want := map[string]any{
					"QueueName":              q.Name,
					"VisibilityTimeout":      q.Visibility.Seconds(),
					"MessageRetentionPeriod": q.Retention.Seconds(),
					"MaximumMessageSize":     float64(1 << 20),
				}
				if q.FIFO {
					want["FifoQueue"] = true
				}
				if q.FIFO && (q == c.DLQ || q == c.Retry) {
					want["DeduplicationScope"], want["FifoThroughputLimit"] = "messageGroup", "perMessageGroupId"
				}
				if q != c.DLQ {
					want["RedrivePolicy"] = map[string]any{
						"deadLetterTargetArn": s.arn("sqs", c.DLQ.Name), "maxReceiveCount": float64(q.MaxReceiveCount),
					}
				}
				if s.plan.KMSKeyARN != "" {
					want["KmsMasterKeyId"] = s.plan.KMSKeyARN
				} else {
					want["SqsManagedSseEnabled"] = true
				}
				assert.Equal(t, want, s.named(t, typeQueue, q.Name).Properties)
			}
			assert.EqualValues(t, 14*24*3600, s.named(t, typeQueue, c.DLQ.Name).Properties["MessageRetentionPeriod"])
		}
		assert.Len(t, s.all(typeQueue), count)
	})
}

func TestPlainHTTPIsDenied(t *testing.T) {
	t.Parallel()
	forEachStage(t, func(t *testing.T, s *stage) {
		check := func(r resource, action, arn string) {
			p := policyIn(t, r)
			assert.True(t, p.denies(request{action, arn, keys{"aws:SecureTransport": {"false"}}}), arn)
			assert.False(t, p.denies(request{action, arn, keys{"aws:SecureTransport": {"true"}}}), arn)
		}
		for _, q := range s.all(typeQueue) {
			check(only(t, s.where("AWS::SQS::QueuePolicy", "Queues", s.queueURL(q.name()))), "sqs:SendMessage", s.arn("sqs", q.name()))
		}
		for _, bucket := range s.all(typeBucket) {
			check(only(t, s.where("AWS::S3::BucketPolicy", "Bucket", s.ref(bucket.id))), "s3:GetObject", s.arnOf(bucket.id)+"/letters/a")
		}
		for _, topic := range s.all(typeTopic) {
			arn := s.arn("sns", topic.name())
			check(only(t, s.where("AWS::SNS::TopicPolicy", "Topics", arn)), "sns:Publish", arn)
		}
	})
}

func TestProdKeepsItsDataAndDevDoesNot(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{"prod": "Retain", "full": "Retain", "dev": "Delete"} {
		s := stageNamed(t, name)
		for _, resourceType := range []string{typeQueue, "AWS::SQS::QueuePolicy", typeBucket, "AWS::S3::BucketPolicy", typeTable} {
			require.NotEmpty(t, s.all(resourceType))
			for _, r := range s.all(resourceType) {
				assert.Equal(t, strings.Replace(want, "Retain", "RetainExceptOnCreate", 1), r.DeletionPolicy, "%s %s", name, r.id)
				assert.Equal(t, want, r.UpdateReplacePolicy, "%s %s", name, r.id)
			}
		}
		emptiers := s.where(typeCustom, "BucketName", s.bucket)
		assert.Equal(t, want == "Delete", len(emptiers) == 1, "only a bucket that is deleted is emptied: %s", name)
	}
}

// Old versions expire even with versioning off, and nothing else under parked/ does.
func TestLifecycleComesFromTheStage(t *testing.T) {
	t.Parallel()
	const (
		tidy = `"Id": "tidy", "Status": "Enabled", "AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 1},
			"NoncurrentVersionExpiration": {"NoncurrentDays": 30}, "ExpiredObjectDeleteMarker": true`
		spills    = `"Id": "spills", "Status": "Enabled", "Prefix": "spills/", "ExpirationInDays": 45`
		results   = `"Id": "query-results", "Status": "Enabled", "Prefix": "query-results/", "ExpirationInDays": 7`
		letters   = `"Id": "letters", "Status": "Enabled", "Prefix": "letters/"`
		summaries = `"Id": "summaries", "Status": "Enabled", "Prefix": "summaries/", "NoncurrentVersionExpiration": {"NoncurrentDays": 1}`
		toIA      = `{"StorageClass": "STANDARD_IA", "TransitionInDays": 30}`
	)
	expiry := map[string]string{"dev": `, "ExpirationInDays": 7`, "prod": `, "ExpirationInDays": 365`}
	for name, want := range map[string]struct{ letters, versioning string }{
		"dev":  {`"ExpirationInDays": 7`, `null`},
		"prod": {`"ExpirationInDays": 365, "Transitions": [` + toIA + `]`, `{"Status": "Enabled"}`},
		"full": {`"Transitions": [` + toIA + `, {"StorageClass": "GLACIER_IR", "TransitionInDays": 90}]`, `{"Status": "Enabled"}`},
	} {
		bucket := only(t, stageNamed(t, name).all(typeBucket)).Properties
		assert.JSONEq(t, `{"TransitionDefaultMinimumObjectSize": "all_storage_classes_128K", "Rules": [{`+
			tidy+`}, {`+spills+`}, {`+results+`}, {`+summaries+expiry[name]+`}, {`+letters+`, `+want.letters+`}]}`, toJSON(t, bucket["LifecycleConfiguration"]), name)
		assert.JSONEq(t, want.versioning, toJSON(t, bucket["VersioningConfiguration"]), name)
	}
}

func TestBucketAndTableArePrivateAndEncrypted(t *testing.T) {
	t.Parallel()
	forEachStage(t, func(t *testing.T, s *stage) {
		require.NotEmpty(t, s.all(typeBucket))
		for _, bucket := range s.all(typeBucket) {
			assert.NotContains(t, bucket.Properties, "BucketName")
			assert.JSONEq(t, `{"BlockPublicAcls": true, "BlockPublicPolicy": true, "IgnorePublicAcls": true, "RestrictPublicBuckets": true}`,
				toJSON(t, bucket.Properties["PublicAccessBlockConfiguration"]))
			assert.Contains(t, toJSON(t, bucket.Properties["BucketEncryption"]), cmp.Or(s.plan.KMSKeyARN, "AES256"))
		}
		table := s.named(t, typeTable, s.plan.TableName).Properties
		assert.Equal(t, "PAY_PER_REQUEST", table["BillingMode"])
		assert.JSONEq(t, `{"AttributeName": "expires", "Enabled": true}`, toJSON(t, table["TimeToLiveSpecification"]))
		assert.JSONEq(t, `[{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}]`, toJSON(t, table["KeySchema"]))

		if key := s.plan.KMSKeyARN; key != "" {
			assert.Contains(t, toJSON(t, table["SSESpecification"]), key)
		}
	})
}

func TestAConsumersOwnTableFollowsItsStageFile(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "full")
	table := s.named(t, typeTable, s.environment(t, "siding-full-ranked")[settings.EnvTable]).Properties
	assert.Equal(t, "PAY_PER_REQUEST", table["BillingMode"])
	assert.JSONEq(t, `[{"AttributeName": "id", "KeyType": "HASH"}, {"AttributeName": "step", "KeyType": "RANGE"}]`, toJSON(t, table["KeySchema"]))
	assert.JSONEq(t, `{"AttributeName": "gone", "Enabled": true}`, toJSON(t, table["TimeToLiveSpecification"]))
	assert.Contains(t, toJSON(t, table["SSESpecification"]), s.plan.KMSKeyARN)
}
