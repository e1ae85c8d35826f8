package process

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/supervisor"
	"github.com/siding-dlq/siding/shared/settings"
)

// Serve runs the function. It returns only if it cannot start. If o has a batch handler, handlerFor is nil.
func Serve(handlerFor func(settings.Handling) engine.Handler, o adapt.Options) error {
	if lambdacontext.MaxConcurrency() > 1 {
		return errors.New("AWS_LAMBDA_MAX_CONCURRENCY must be 1: a crash can be pinned on a message only if it has the process to itself")
	}
	s, err := settings.FromEnv[settings.Consumer]()
	if err != nil {
		return err
	}
	if err := s.Handling.Rate.CheckHandler(o.BatchHandler != nil); err != nil {
		return err
	}
	deps, err := awsdeps.Connect(context.Background(), s.Stage)
	if err != nil {
		return err
	}
	limitStack()
	defer SpaceCollections(lambdacontext.MemoryLimitInMB)()
	limitHeap()
	var handler engine.Handler
	if handlerFor != nil {
		handler = handlerFor(s.Handling)
	}
	f := function{Assemble(s, deps, handler, o), loggerOf(s, deps, o), supervisor.Current}
	if f.journal != nil {
		if err := resume(f.journal); err != nil {
			return err
		}
	}
	lambda.StartWithOptions(f, o.Lambda...)
	return nil
}

// function is the lambda.Handler of a consumer.
type function struct {
	engine *engine.Engine
	log    *slog.Logger
	// journal is nil if the process has no supervisor.
	journal *supervisor.Journal
}

func (f function) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	var journal engine.Journal
	if f.journal != nil && f.journal.Begin(invocationOf(ctx, payload)) {
		journal = f.journal
		defer f.journal.End()
	}
	response, err := f.engine.Invoke(ctx, payload, journal)
	if errors.Is(err, engine.ErrMustExit) {
		f.log.Warn("exiting to stop an abandoned handler")
		if journal != nil {
			f.journal.RequestReplacement()
		}
		os.Exit(1)
	}
	return response, err
}

func invocationOf(ctx context.Context, payload []byte) supervisor.Invocation {
	inv := supervisor.Invocation{TraceID: os.Getenv("_X_AMZN_TRACE_ID"), Event: payload}
	inv.Deadline, _ = ctx.Deadline()
	if lc, ok := lambdacontext.FromContext(ctx); ok {
		inv.RequestID, inv.FunctionARN = lc.AwsRequestID, lc.InvokedFunctionArn
	}
	return inv
}
