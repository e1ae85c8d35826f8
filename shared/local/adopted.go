package local

import (
	"context"
	"fmt"
	"time"

	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/plan"
)

// The stage file gives no settings for a replay_to queue. With these values, a failing
// message reaches the local DLQ in seconds.
const (
	replayToVisibility = 5 * time.Second
	replayToReceives   = 3
)

// provisionAdopted creates each adopted DLQ and its replay_to queue, which redrives to that
// DLQ. It has the archiver read the DLQ.
func (s *Stack) provisionAdopted(ctx context.Context, p *plan.Plan) error {
	created := map[string]bool{"": true} // replay_to may be left out, or shared
	for _, a := range p.Adopted {
		source := a.ReplayTo
		source.Visibility, source.Retention, source.MaxReceiveCount = replayToVisibility, a.DLQ.Retention, replayToReceives
		for _, q := range []plan.Queue{a.DLQ, source} {
			if created[q.Name] {
				continue
			}
			attributes := q.Attributes(fakesqs.ARN(a.DLQ.Name))
			if created[q.Name] = true; q.FIFO {
				// The real queue may deduplicate by content, so a sender cannot be required to give an id.
				attributes["ContentBasedDeduplication"] = "true"
			}
			if err := s.sqs.CreateQueue(ctx, q.Name, attributes); err != nil {
				return fmt.Errorf("consumer %s: %w", a.Name, err)
			}
		}
		arn, url := s.locate(a.DLQ)
		s.addQueueMapping(p.Archiver.Name, poller.SQS{Client: s.sqs.Client(), QueueARN: arn, QueueURL: url, Mapping: poller.Mapping(a.Mapping)})
	}
	return nil
}
