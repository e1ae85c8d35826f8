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

// This file emulates Lambda's loop detection. The SDK copies the trace header from an
// event to each call, and Lambda counts a function's invocations in that header.

// MaxHops is how often a function may be invoked in one chain.
const MaxHops = 16

// ErrLoop is the error of an invocation that Lambda's loop detection refused.
var ErrLoop = errors.New("RecursiveInvocationException")

var (
	lineagePattern = regexp.MustCompile(`"AWSTraceHeader":"[^"]*Lineage=([^";]*)`)
	hopPattern     = regexp.MustCompile(`([^|:]+):(\d+)`)
)

type traceKey struct{}

// joinChain counts this invocation, or returns ErrLoop. A batch takes the highest
// count among its messages: AWS does not say which it takes, and this is the strictest.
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

// SQSClient returns a client that passes its invocation's trace header on, as
// the SDK's does inside Lambda, unless an option stops it.
func (s *Stage) SQSClient(options ...func(*sqs.Options)) *sqs.Client {
	// The SDK's own middleware reads the environment, which all simulated processes share.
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
