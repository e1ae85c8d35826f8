package ops

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/siding-dlq/siding/shared/internal/source/kafka/kafkaclient"
	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq/rabbitclient"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/publisher"
	"github.com/siding-dlq/siding/shared/publisher/kafka"
	"github.com/siding-dlq/siding/shared/publisher/kinesis"
	"github.com/siding-dlq/siding/shared/publisher/rabbitmq"
	"github.com/siding-dlq/siding/shared/settings"
)

// brokers lists how to publish to each source other than SQS, how to count
// its backlog and what its mapping reads. These are not in source.Kind because they
// need the broker's client library, which a consumer must not link.
var brokers = map[message.Source]struct {
	driver  publisher.Driver
	backlog func(context.Context, aws.Config, settings.DeployedConsumer) (brokerBacklog, error)
	name    func(settings.DeployedConsumer) string
}{
	message.Kafka:    {kafka.Driver, kafkaLag, func(c settings.DeployedConsumer) string { return c.Kafka.Topic }},
	message.RabbitMQ: {rabbitmq.Driver, rabbitMQDepth, func(c settings.DeployedConsumer) string { return c.RabbitMQ.Queue }},
	message.Kinesis:  {kinesis.Driver, streamBacklog, streamName},
	message.DynamoDB: {nil, streamBacklog, streamName},
}

// brokerBacklog is what a broker says of a consumer's source.
type brokerBacklog struct {
	messages int
	// streams are a topic's partitions.
	streams []string
}

func kafkaLag(ctx context.Context, cfg aws.Config, c settings.DeployedConsumer) (brokerBacklog, error) {
	client, err := kafkaclient.Connect(ctx, cfg, *c.Kafka)
	if err != nil {
		return brokerBacklog{}, err
	}
	defer client.Close()
	lag, err := client.Lag(ctx)
	if err != nil {
		return brokerBacklog{}, err
	}
	streams, err := client.Streams(ctx)
	return brokerBacklog{int(lag), streams}, err
}

func rabbitMQDepth(ctx context.Context, cfg aws.Config, c settings.DeployedConsumer) (brokerBacklog, error) {
	client := rabbitclient.New(cfg, *c.RabbitMQ)
	defer client.Close()
	depth, err := client.Depth(ctx, c.RabbitMQ.Queue)
	return brokerBacklog{messages: depth}, err
}

// streamBacklog always fails, because the position in a Kinesis or DynamoDB stream is private to Lambda's mapping.
func streamBacklog(context.Context, aws.Config, settings.DeployedConsumer) (brokerBacklog, error) {
	return brokerBacklog{}, errors.New("a stream's mapping does not report one. The dashboard's iterator age shows how far behind it is")
}

func streamName(c settings.DeployedConsumer) string { return settings.ResourceOf(c.Stream.ARN) }
