package sqsio

import (
	"context"
	"errors"
	"strings"

	"github.com/aws/smithy-go"
	"golang.org/x/sync/errgroup"
)

// RefusedSize reports whether err is SQS's refusal of a message, or of a whole batch, for its size.
// A queue's own MaximumMessageSize can be below MaxBytes.
func RefusedSize(err error) bool {
	var code, text string
	if entry, ok := errors.AsType[entryError](err); ok {
		code, text = entry.code, entry.text
	} else if call, ok := errors.AsType[smithy.APIError](err); ok {
		code, text = call.ErrorCode(), call.ErrorMessage()
	}
	// A single oversized message gets only a generic code, with text such as "Message must be shorter than 262144 bytes".
	return strings.HasSuffix(code, "BatchRequestTooLong") || (code == "InvalidParameterValue" && strings.Contains(text, "bytes"))
}

// resendRefused sends again each entry that SQS refused for its size, and updates its error.
func (c Client) resendRefused(ctx context.Context, queueURL string, entries []*entry, errs []error) {
	var calls errgroup.Group
	calls.SetLimit(parallelCalls)
	for i, e := range entries {
		if RefusedSize(errs[i]) {
			calls.Go(func() error {
				errs[i] = c.resend(ctx, queueURL, e, errs[i])
				return nil
			})
		}
	}
	_ = calls.Wait() // every error is in errs
}

func (c Client) resend(ctx context.Context, queueURL string, e *entry, err error) error {
	if _, own := errors.AsType[entryError](err); !own {
		// The whole batch was refused, and this message may fit by itself.
		err = c.sendEntries(ctx, queueURL, []*entry{e})[0]
	}
	if !RefusedSize(err) || e.Spill == nil {
		return err
	}
	smaller := *e.Outgoing
	if smaller.Body, err = e.Spill(ctx); err != nil {
		return err
	}
	return c.sendEntries(ctx, queueURL, []*entry{{&smaller, e.result}})[0]
}
