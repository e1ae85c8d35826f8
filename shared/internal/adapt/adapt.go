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
	// Middleware lists the middleware, outermost first.
	Middleware []Middleware
	// BatchHandler, if set, is called in place of a handler of one message.
	BatchHandler func(settings.Handling) *engine.BatchHandler
	AllOrNothing bool
	// Test holds what consumertest's own options have set.
	Test []any
}

// Middleware holds the two forms of a middleware. The One field is a consumer.Middleware. The Batch field wraps a batch handler,
// and is nil if the middleware has no such form.
type Middleware struct{ One, Batch any }

// Typed is a consumer.Handler of any type.
type Typed interface {
	ForEngine(Options) func(settings.Handling) engine.Handler
}

// Handler returns h with no options, as the engine calls it.
func Handler(h Typed) func(settings.Handling) engine.Handler { return h.ForEngine(Options{}) }
