package ops

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/siding-dlq/siding/shared/internal/source/registry"
)

// MaxEventBytes is the size of the largest event that Lambda takes.
const MaxEventBytes = 6 << 20

// Invocation is a function's response.
type Invocation struct {
	Payload []byte
	// Failed says that the function returned an error, crashed or timed out.
	// Payload then describes that.
	Failed bool
}

// Invoke runs a consumer's function once on a raw event.
func (s *Stage) Invoke(ctx context.Context, consumer string, payload []byte) (Invocation, error) {
	c, err := s.Consumer(consumer)
	if err = cmp.Or(err, s.refuseAdopted(consumer)); err != nil {
		return Invocation{}, err
	}
	if len(payload) > MaxEventBytes {
		return Invocation{}, fmt.Errorf("the event is over Lambda's limit of %d MiB", MaxEventBytes>>20)
	}
	if err := json.Unmarshal(payload, new(json.RawMessage)); err != nil {
		return Invocation{}, fmt.Errorf("the event is not JSON: %w", err)
	}
	if payload, err = registry.Readdress(c, payload); err != nil {
		return Invocation{}, err
	}
	out, err := s.invoker.Invoke(ctx, &lambda.InvokeInput{FunctionName: &c.Function, Payload: payload},
		// A retry could run the handler twice.
		func(o *lambda.Options) { o.Retryer = aws.NopRetryer{} })
	if err != nil {
		return Invocation{}, fmt.Errorf("invoke %s: %w", c.Function, err)
	}
	return Invocation{Payload: out.Payload, Failed: aws.ToString(out.FunctionError) != ""}, nil
}
