package sidingcdk

import (
	"cmp"

	"github.com/aws/aws-cdk-go/awscdk/v2/awskinesis"

	"github.com/siding-dlq/siding/shared/settings"
)

// kinesisSource is a Kinesis stream, which the stage may create.
type kinesisSource struct{ streamSource }

func (k kinesisSource) connect(c *Consumer) {
	arn, fanOut := k.ARN, []string{"kinesis:SubscribeToShard"} // Lambda's docs require it even without fan-out
	if k.Name != "" {
		arn = *k.createStream(c).AttrArn()
	} else if arn != k.stream() {
		fanOut = append(fanOut, "kinesis:DescribeStreamConsumer")
	}
	k.addMapping(c, arn,
		allow([]string{"kinesis:DescribeStream", "kinesis:DescribeStreamSummary", "kinesis:ListShards", "kinesis:GetShardIterator", "kinesis:GetRecords"}, k.stream()),
		allow(fanOut, arn),
		k.stage.onKey(k.KMSKeyARN, []string{kmsDecrypt}, "kinesis"),
	)
}

func (k kinesisSource) stream() string {
	return settings.KinesisStreamOf(k.stage.streamARN(k.StreamSource))
}

func (k kinesisSource) createStream(c *Consumer) awskinesis.CfnStream {
	mode := "PROVISIONED"
	if k.Shards == 0 {
		mode = "ON_DEMAND"
	}
	stream := awskinesis.NewCfnStream(c.Construct, new("Stream"), &awskinesis.CfnStreamProps{
		Name:                 &k.Name,
		ShardCount:           optional(float64(k.Shards)),
		StreamModeDetails:    &awskinesis.CfnStream_StreamModeDetailsProperty{StreamMode: &mode},
		RetentionPeriodHours: new(k.Retention.Hours()),
		StreamEncryption:     &awskinesis.CfnStream_StreamEncryptionProperty{EncryptionType: new("KMS"), KeyId: new(cmp.Or(k.KMSKeyARN, "alias/aws/kinesis"))},
	})
	stream.ApplyRemovalPolicy(k.stage.removal(), nil)
	output(c.Construct, "StreamARN", "Where to put records for "+c.plan.Name, k.stream())
	return stream
}

func (k kinesisSource) publishStatements() []statement {
	return []statement{allow([]string{"kinesis:PutRecords"}, k.stream()), k.stage.onKey(k.KMSKeyARN, []string{kmsEncrypt}, "kinesis")}
}
