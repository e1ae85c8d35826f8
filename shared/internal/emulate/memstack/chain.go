package memstack

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// This file emulates Lambda's loop detection. The SDK copies an event's trace header to each AWS call that
// the function makes. The header counts how often each function has been invoked in that chain of calls.

// MaxHops is how often a function may be invoked in one chain.
const MaxHops = 16

// ErrLoop is the error of an invocation that Lambda's loop detection refused.
var ErrLoop = errors.New("RecursiveInvocationException")

var (
	lineagePattern = regexp.MustCompile(`"AWSTraceHeader":"[^"]*Lineage=([^";]*)`)
	hopPattern     = regexp.MustCompile(`([^|:]+):(\d+)`)
)

type traceKey struct{}

// joinChain adds this invocation to the trace header's count, or returns ErrLoop if the count is too high. For a batch it
// uses the highest count among the messages. AWS does not say which count Lambda uses, and the highest is the strictest.
func (s *Sandbox) joinChain(ctx context.Context, payload []byte) (context.Context, error) {
	hops := map[string]int{}
	for _, lineage := range lineagePattern.FindAllSubmatch(payload, -1) {
		for _, hop := range hopPattern.FindAllSubmatch(lineage[1], -1) {
			n, _ := strconv.Atoi(string(hop[2]))
			hops[string(hop[1])] = max(hops[string(hop[1])], n)
		}
	}
	if hops[s.function.Name]++; hops[s.function.Name] > MaxHops && !s.function.MayLoop {
		return nil, ErrLoop
	}
	header := "Root=1-00000000-000000000000000000000000;Lineage="
	for name, n := range hops {
		header += fmt.Sprintf("%s:%d|", name, n)
	}
	return context.WithValue(ctx, traceKey{}, header), nil
}

// SQSClient returns a client that sends the invocation's trace header with each call, as the
// SDK does inside Lambda. An option can turn that off.
func (s *Stage) SQSClient(options ...func(*sqs.Options)) *sqs.Client {
	// Replace the SDK's middleware. It reads the header from an environment variable, which all
	// simulated processes would share.
	passOn := middleware.BuildMiddlewareFunc("RecursionDetection",
		func(ctx context.Context, in middleware.BuildInput, next middleware.BuildHandler) (middleware.BuildOutput, middleware.Metadata, error) {
			if header, ok := ctx.Value(traceKey{}).(string); ok {
				in.Request.(*smithyhttp.Request).Header.Set("X-Amzn-Trace-Id", header)
			}
			return next.HandleBuild(ctx, in)
		})
	base := s.SQS.Client().Options()
	base.APIOptions = append(base.APIOptions, func(stack *middleware.Stack) error {
		_, err := stack.Build.Swap(passOn.ID(), passOn)
		return err
	})
	return sqs.New(base, options...)
}
