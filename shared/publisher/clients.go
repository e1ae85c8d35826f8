package publisher

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/sync/semaphore"

	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/settings"
)

// clients are shared by all of a publisher's targets.
type clients struct {
	stage  string
	sqs    sqsio.Client
	sns    *sns.Client
	bucket blobstore.Store
	now    func() time.Time
}

func newClients(cfg aws.Config, targets settings.Targets, now func() time.Time) clients {
	buckets := s3.NewFromConfig(cfg, func(o *s3.Options) { o.UsePathStyle = o.BaseEndpoint != nil })
	cfg.APIOptions = append(slices.Clone(cfg.APIOptions), applyCall)
	return clients{
		stage:  targets.Stage,
		sqs:    sqsio.Client{API: sqs.NewFromConfig(cfg)},
		sns:    sns.NewFromConfig(cfg),
		bucket: blobstore.S3{API: buckets, Bucket: targets.Bucket},
		now:    now,
	}
}

// queuesOf returns the sender of each of a consumer's priorities.
func (c clients) queuesOf(consumer string, t settings.Target) map[string]Sender {
	urlPrefix, fifo := t.QueueURL[:strings.LastIndexByte(t.QueueURL, '/')+1], settings.IsFIFO(t.QueueURL)
	dlq := handoff.Sender{
		SQS:    c.sqs,
		Spills: handoff.Spills{Store: c.bucket, Consumer: consumer},
		Queues: settings.Queues{DLQ: settings.Queue{URL: urlPrefix + settings.DLQName(c.stage, consumer, fifo), FIFO: fifo}},
	}
	senderOf := func(url string) Sender {
		q := queue{client: c.sqs, url: url, now: c.now}
		if t.MaxLength == 0 {
			return q
		}
		return &boundedQueue{queue: q, consumer: consumer, intake: t.Intake, dlq: dlq, lock: semaphore.NewWeighted(1)}
	}
	senders := map[string]Sender{"": senderOf(t.QueueURL)}
	for i, priority := range t.Priorities {
		if senders[priority] = senders[""]; i > 0 {
			senders[priority] = senderOf(urlPrefix + settings.PriorityQueueName(c.stage, consumer, priority))
		}
	}
	return senders
}

// call is the state that the requests of one PublishBatch share.
type call struct {
	// newChain removes the trace header, in which Lambda's loop detection counts invocations. A delayed message can arrive in a
	// batch with fresh messages. Any delayed messages that those send would inherit its count, and the count would grow until
	// Lambda refused healthy traffic.
	newChain bool
	// stopped is set when a request fails as a whole, other than for its size. Later requests are then not sent, as each would
	// fail too after its own retries.
	stopped atomic.Bool
}

type callKey struct{}

const traceHeader = "X-Amzn-Trace-Id"

// applyCall adds middleware that enforces the newChain and stopped fields of the call in a request's context. It runs once for
// each request, after the SDK has added the trace header and before any retry.
func applyCall(stack *middleware.Stack) error {
	return stack.Build.Add(middleware.BuildMiddlewareFunc("SidingCall", func(
		ctx context.Context, in middleware.BuildInput, next middleware.BuildHandler,
	) (out middleware.BuildOutput, metadata middleware.Metadata, err error) {
		c := ctx.Value(callKey{}).(*call)
		if c.stopped.Load() || ctx.Err() != nil {
			return out, metadata, ErrNotSent
		}
		if c.newChain {
			in.Request.(*smithyhttp.Request).Header.Del(traceHeader)
		}
		if out, metadata, err = next.HandleBuild(ctx, in); err != nil && !sqsio.RefusedSize(err) {
			c.stopped.Store(true)
		}
		return out, metadata, err
	}), middleware.After)
}
