package sidingcdk

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// noncurrentDays is how long the bucket keeps a version that was deleted or overwritten.
const noncurrentDays = 30

func (s *Stage) addBucket() {
	removal := s.removal()
	if len(s.plan.Adopted) > 0 {
		// Keep the bucket even if the first deploy is rolled back. The archiver starts to empty an adopted DLQ during the
		// deploy, so the bucket may hold the only copy of those messages. Its name is random, so it blocks no later deploy.
		removal = awscdk.RemovalPolicy_RETAIN
	}
	s.Bucket = s.newBucket("Archive", removal, &awss3.BucketProps{
		Versioned:      optional(s.plan.Archive.Versioned),
		LifecycleRules: lifecycle(s.plan.Archive),
		// Infrequent Access and Glacier Instant bill at least 128 KB an object, so
		// moving a small one would raise its cost.
		TransitionDefaultMinimumObjectSize: awss3.TransitionDefaultMinimumObjectSize_ALL_STORAGE_CLASSES_128_K,
	})
}

// newBucket completes props, and creates a bucket that is private, encrypted and reached only by TLS.
func (s *Stage) newBucket(id string, removal awscdk.RemovalPolicy, props *awss3.BucketProps) awss3.Bucket {
	props.BlockPublicAccess, props.ObjectOwnership = awss3.BlockPublicAccess_BLOCK_ALL(), awss3.ObjectOwnership_BUCKET_OWNER_ENFORCED
	props.Encryption, props.EnforceSSL = awss3.BucketEncryption_S3_MANAGED, new(true)
	// CloudFormation cannot delete a bucket that holds anything.
	deleted := removal == awscdk.RemovalPolicy_DESTROY
	props.RemovalPolicy, props.AutoDeleteObjects = removal, &deleted
	if s.key != nil {
		props.Encryption, props.EncryptionKey, props.BucketKeyEnabled = awss3.BucketEncryption_KMS, s.key, new(true)
	}
	bucket := awss3.NewBucket(s.Construct, &id, props)
	// A bucket that is kept must stay TLS-only.
	bucket.Policy().ApplyRemovalPolicy(removal)
	if deleted {
		useGenericType(bucket.Node().FindChild(new("AutoDeleteObjectsCustomResource")))
	}
	exempt(cfn(bucket), exemption{
		rule:   "S1",
		reason: "Access logs need a second bucket with a lifecycle of its own. CloudTrail data events can audit this one.",
	})
	return bucket
}

func lifecycle(a plan.Archive) *[]*awss3.LifecycleRule {
	// No rule expires or moves a current object under parked/. Such an object must stay for as long as its key is blocked.
	rules := []*awss3.LifecycleRule{
		// Old versions expire even if versioning is off, because a bucket keeps them after versioning is turned off.
		{
			Id: new("tidy"), AbortIncompleteMultipartUploadAfter: days(1),
			NoncurrentVersionExpiration: days(noncurrentDays), ExpiredObjectDeleteMarker: new(true),
		},
		// Spills have a separate expiry. A spill is the only copy of a message that is still queued, and the letters' expiry
		// could delete it too soon.
		{Id: new("spills"), Prefix: new(settings.SpillsPrefix), Expiration: days(a.SpillExpireDays)},
		{Id: new("query-results"), Prefix: new(queryResultsPrefix), Expiration: days(queryResultDays)},
		summaryLifecycle(a),
	}

	letters := &awss3.LifecycleRule{Id: new("letters"), Prefix: new(settings.LettersPrefix), Expiration: days(a.ExpireDays)}
	var transitions []*awss3.Transition
	for _, t := range a.Transitions {
		transitions = append(transitions, &awss3.Transition{StorageClass: awss3.NewStorageClass(&t.Class), TransitionAfter: days(t.AfterDays)})
		letters.Transitions = &transitions
	}
	// S3 refuses a rule that does nothing.
	if letters.Transitions != nil || letters.Expiration != nil {
		rules = append(rules, letters)
	}
	return &rules
}

func (s *Stage) newTable(scope constructs.Construct, id string, t plan.Table) awsdynamodb.Table {
	props := &awsdynamodb.TableProps{
		TableName:           &t.Name,
		PartitionKey:        &awsdynamodb.Attribute{Name: &t.PartitionKey, Type: awsdynamodb.AttributeType_STRING},
		TimeToLiveAttribute: optional(t.TTLAttribute),
		BillingMode:         awsdynamodb.BillingMode_PAY_PER_REQUEST,
		RemovalPolicy:       s.removal(),
		PointInTimeRecoverySpecification: &awsdynamodb.PointInTimeRecoverySpecification{
			PointInTimeRecoveryEnabled: new(true),
		},
	}
	if t.Stream {
		props.Stream = awsdynamodb.StreamViewType_NEW_AND_OLD_IMAGES
	}
	if t.SortKey != "" {
		props.SortKey = &awsdynamodb.Attribute{Name: &t.SortKey, Type: awsdynamodb.AttributeType_STRING}
	}
	if s.key != nil {
		props.Encryption, props.EncryptionKey = awsdynamodb.TableEncryption_CUSTOMER_MANAGED, s.key
	}
	return awsdynamodb.NewTable(scope, &id, props)
}
