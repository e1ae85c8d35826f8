package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"
	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/settings"
)

// DLQ is a dead-letter queue in a list.
type DLQ struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	// Messages is SQS's approximate count. It is nil if the credentials may not read the queue.
	Messages *int `json:"messages"`
	// Sources names the queues that redrive to it.
	Sources []string `json:"sources,omitempty"`

	redrivesTo string
}

// dlqName matches the usual names of DLQs. It is needed for the DLQs of Lambda, SNS and EventBridge, because no redrive policy
// points to them.
var dlqName = regexp.MustCompile(`(?i)dlq|dead|error|fail|poison`)

// maxListed is the largest page of ListQueues. Without a size, SQS returns one page only.
const maxListed = 1000

// List returns the region's DLQs, those with the most messages first. A queue counts as a DLQ if a redrive policy
// targets it, or if its name looks like a DLQ's.
func List(ctx context.Context, cfg aws.Config) ([]DLQ, error) {
	if cfg.Region == "" {
		return nil, errNoRegion
	}
	client := sqs.NewFromConfig(cfg)
	var queues []DLQ
	for pages := sqs.NewListQueuesPaginator(client, &sqs.ListQueuesInput{MaxResults: aws.Int32(maxListed)}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("list the queues in %s: %w", cfg.Region, err)
		}
		for _, address := range page.QueueUrls {
			queues = append(queues, DLQ{Name: path.Base(address), URL: address})
		}
	}
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelCalls)
	for i := range queues {
		reads.Go(func() error { return queues[i].read(ctx, client) })
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	sources := map[string][]string{}
	for _, q := range queues {
		sources[q.redrivesTo] = append(sources[q.redrivesTo], q.Name)
	}
	var dlqs []DLQ
	for _, q := range queues {
		if q.Sources = sources[q.Name]; len(q.Sources) > 0 || (q.redrivesTo == "" && dlqName.MatchString(q.Name)) {
			dlqs = append(dlqs, q)
		}
	}
	slices.SortFunc(dlqs, func(a, b DLQ) int {
		return cmp.Or(cmp.Compare(aws.ToInt(b.Messages), aws.ToInt(a.Messages)), cmp.Compare(a.Name, b.Name))
	})
	return dlqs, nil
}

func (q *DLQ) read(ctx context.Context, client *sqs.Client) error {
	out, err := client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &q.URL, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll}})
	if err != nil {
		// Do not fail the whole list because one queue denies access or was just deleted.
		_, deleted := errors.AsType[*types.QueueDoesNotExist](err)
		if refusal, ok := errors.AsType[smithy.APIError](err); deleted || (ok && slices.Contains([]string{"AccessDenied", "AccessDeniedException"}, refusal.ErrorCode())) {
			return nil
		}
		return fmt.Errorf("read queue %s: %w", q.Name, err)
	}
	ready, _ := strconv.Atoi(out.Attributes[string(types.QueueAttributeNameApproximateNumberOfMessages)])
	inFlight, _ := strconv.Atoi(out.Attributes[string(types.QueueAttributeNameApproximateNumberOfMessagesNotVisible)])
	q.Messages = new(ready + inFlight)
	q.redrivesTo = settings.QueueNameOf(deadLetterTarget(out.Attributes[string(types.QueueAttributeNameRedrivePolicy)]))
	return nil
}

// deadLetterTarget returns the ARN in a redrive policy, or "" if there is no policy.
func deadLetterTarget(policy string) string {
	p, _ := settings.ParseRedrivePolicy(policy)
	return p.DeadLetterTargetARN
}
