package e2e

import (
	"context"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/siding-dlq/siding/shared/internal/source/kafka/kafkaclient"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// unusualHeaders are unsorted and repeat a name. They include bytes above 127, which are negative numbers in Java.
var unusualHeaders = message.Attributes{
	{Name: "twice", Value: "first"},
	{Name: "binary", Value: "\x00\xff\xe9\n"},
	{Name: "empty"},
	{Name: "twice", Value: "second"},
	{Name: "naïve name", Value: "<a href=\"x\">é\t😀</a>"},
}

func kafkaSource(t *testing.T, cfg aws.Config, c settings.DeployedConsumer) Source {
	t.Helper()
	client, err := kafkaclient.Connect(t.Context(), cfg, *c.Kafka, kgo.ProducerBatchMaxBytes(4<<20))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return Source{
		Kind: message.Kafka, Ordered: c.Queues.Retry.FIFO, Attributes: unusualHeaders,
		Publish: func(ctx context.Context, messages []message.Message) ([]string, error) {
			records := make([]*kgo.Record, len(messages))
			for i, m := range messages {
				records[i] = new(kafkaclient.RecordOf(m.Key, m.Body, m.Attributes))
				records[i].Timestamp = m.Origin.SentAt
			}
			if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
				return nil, err
			}
			ids := make([]string, len(records))
			for i, r := range records {
				ids[i] = client.MessageID(r)
			}
			return ids, nil
		},
		Backlog: func(ctx context.Context) (int, error) {
			lag, err := client.Lag(ctx)
			return int(lag), err
		},
	}
}
