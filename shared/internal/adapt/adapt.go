// Package adapt is the link between the public API and the engine. It lets consumertest
// and the test harnesses use a consumer.Handler and its options.
package adapt

import (
	"context"
	"log/slog"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/settings"
)

// Options is what a list of consumer.Option has set.
type Options struct {
	Logger         *slog.Logger
	LogErrors      bool
	FlushTelemetry []func(context.Context) error
	Lambda         []lambda.Option
	Decoder        func(ctx context.Context, raw string, body any) error
	Unwrappers     []func(ctx context.Context, raw string) (string, error)
	// Middleware holds values of type consumer.Middleware, outermost first.
	Middleware []any
	// Test holds what consumertest's own options have set.
	Test []any
}

// Typed is a consumer.Handler of any type.
type Typed interface {
	ForEngine(Options) func(settings.Handling) engine.Handler
}

// Handler returns h with no options, as the engine calls it.
func Handler(h Typed) func(settings.Handling) engine.Handler { return h.ForEngine(Options{}) }
