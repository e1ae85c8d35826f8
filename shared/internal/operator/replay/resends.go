package replay

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
)

// mayHaveArrived reports whether a failed send may still have reached the queue. That is true of every failed SQS call,
// unless SQS refused it.
func mayHaveArrived(err error) bool {
	call, ok := errors.AsType[*smithy.OperationError](err)
	return ok && call.Service() == sqs.ServiceID && isInDoubt(err)
}

// isInDoubt reports whether a request failed without being refused. A refusal is a 4xx reply.
func isInDoubt(err error) bool {
	var reply interface{ HTTPStatusCode() int }
	refused := errors.As(err, &reply) && reply.HTTPStatusCode() >= http.StatusBadRequest && reply.HTTPStatusCode() < http.StatusInternalServerError
	return err != nil && !refused
}

// Resends counts the messages that the SDK sent again because it got no reply. If the second try
// succeeds there is no error, and yet a standard queue may now hold each message twice.
type Resends struct{ messages atomic.Int64 }

// Watch is an option for the SQS client that a run sends with.
func (r *Resends) Watch(o *sqs.Options) {
	count := middleware.InitializeMiddlewareFunc("CountResends", func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
		out, metadata, err := next.HandleInitialize(ctx, in)
		send, isSend := in.Parameters.(*sqs.SendMessageBatchInput)
		if !isSend || isInDoubt(err) || (err == nil && strings.HasSuffix(*send.QueueUrl, ".fifo")) {
			return out, metadata, err // the error already tells the run, or a FIFO queue drops the duplicates
		}
		tries, _ := retry.GetAttemptResults(metadata)
		if slices.ContainsFunc(tries.Results, func(try retry.AttemptResult) bool { return isInDoubt(try.Err) }) {
			r.messages.Add(int64(len(send.Entries)))
		}
		return out, metadata, err
	})
	o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error { return stack.Initialize.Add(count, middleware.After) })
}

// take returns the count, and resets it.
func (r *Resends) take() int {
	if r == nil {
		return 0
	}
	return int(r.messages.Swap(0))
}

// Warning returns a warning if letters may run twice or the trial proved nothing. Otherwise it returns "".
func (p Progress) Warning() string {
	var warnings []string
	if p.MayRunTwice > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of the letters may run twice, because SQS's reply or the ledger's record of the send was lost.", p.MayRunTwice))
	}
	if p.Unverified != "" && p.Sent > 0 {
		warnings = append(warnings, "The trial is unverified: "+p.Unverified+".")
	}
	return strings.Join(warnings, " ")
}
