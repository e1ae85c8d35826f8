package consumer

import (
	"context"
	"log/slog"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/siding-dlq/siding/shared/internal/adapt"
)

// Option changes how [Start] runs a handler. Package consumertest takes the same options.
type Option func(*adapt.Options)

// Options combines several options into one.
func Options(options ...Option) Option {
	return func(o *adapt.Options) {
		for _, option := range options {
			option(o)
		}
	}
}

// WithLogger sends Siding's log lines, and those of [Message.Logger], to logger. The default writes JSON to standard output, at
// the level in AWS_LAMBDA_LOG_LEVEL. Metrics always go to standard output.
func WithLogger(logger *slog.Logger) Option {
	return func(o *adapt.Options) { o.Logger = logger }
}

// WithErrorsLogged adds each failed run's error text to its log line. By default the
// text is left out, because errors often quote the message.
func WithErrorsLogged() Option {
	return func(o *adapt.Options) { o.LogErrors = true }
}

// FlushTelemetry calls hook at the end of each invocation, before Lambda freezes the function.
// Use it to export buffered metrics, spans or logs. An error or a panic in hook is only logged. Siding stops waiting for hook
// when hook's context ends, which by default is after 5 seconds.
//
// Do not use it for data that must not be lost. The messages already count as handled, and none
// is retried if hook fails. Write such data before the handler returns.
func FlushTelemetry(hook func(context.Context) error) Option {
	return func(o *adapt.Options) { o.FlushTelemetry = append(o.FlushTelemetry, hook) }
}

// WithLambdaOptions passes options to aws-lambda-go, such as lambda.WithContext and
// lambda.WithEnableSIGTERM. Package consumertest ignores them.
func WithLambdaOptions(options ...lambda.Option) Option {
	return func(o *adapt.Options) { o.Lambda = append(o.Lambda, options...) }
}

// A Decoder decodes a message's bytes into body, which is a pointer to the handler's type. If it returns an error, the message
// is dead-lettered as malformed, unless the error comes from [Unavailable] or [RetryAfter].
type Decoder = func(ctx context.Context, raw string, body any) error

// WithDecoder decodes bodies with decoder instead of as JSON. A handler that takes []byte still gets the raw bytes.
func WithDecoder(decoder Decoder) Option {
	return func(o *adapt.Options) { o.Decoder = decoder }
}

// An Unwrapper extracts the real content from a body, for example by decompressing it. If it does not recognize a body, it
// returns the body unchanged. Its errors are treated like a [Decoder]'s.
type Unwrapper = func(ctx context.Context, raw string) (string, error)

// WithUnwrapper unwraps each body before it is decoded. Several unwrappers run in the order
// given. What is retried and archived is still the message as it was delivered.
func WithUnwrapper(unwrapper Unwrapper) Option {
	return func(o *adapt.Options) { o.Unwrappers = append(o.Unwrappers, unwrapper) }
}
