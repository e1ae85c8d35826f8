package ops

import (
	"context"
	"time"

	"github.com/siding-dlq/siding/shared/internal/source/kafka/kafkaclient"
	"github.com/siding-dlq/siding/shared/settings"
)

// lagWithin is short because an operator is often outside the cluster's network.
const lagWithin = 3 * time.Second

// lag is a Kafka consumer's backlog, or else why that is not known.
func (s *Stage) lag(ctx context.Context, topic settings.KafkaTopic) (backlog int, unknown string) {
	ctx, cancel := context.WithTimeout(ctx, lagWithin)
	defer cancel()
	client, err := kafkaclient.Connect(ctx, s.aws, topic)
	if err != nil {
		return 0, err.Error()
	}
	defer client.Close()
	lag, err := client.Lag(ctx)
	if err != nil {
		return 0, err.Error()
	}
	return int(lag), ""
}
