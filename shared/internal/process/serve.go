package process

import (
	"context"
	"errors"
	"os"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/settings"
)

// Serve runs the function. It returns only if it cannot start.
func Serve(handlerFor func(settings.Handling) engine.Handler) error {
	if lambdacontext.MaxConcurrency() > 1 {
		return errors.New("AWS_LAMBDA_MAX_CONCURRENCY must be 1: a crash can be pinned on a message only if it has the process to itself")
	}
	s, err := settings.FromEnv[settings.Consumer]()
	if err != nil {
		return err
	}
	deps, err := awsdeps.Connect(context.Background(), s.Stage)
	if err != nil {
		return err
	}
	e := Assemble(s, deps, handlerFor(s.Handling))
	lambda.StartWithOptions(e, lambda.WithContext(afterEachAnswer(func() {
		if e.MustExit() {
			deps.Logger().Warn("exiting to stop an abandoned handler", "consumer", s.Name)
			os.Exit(0)
		}
	})))
	return nil
}

// afterEachAnswer returns a base context that calls hook between posting a
// response and asking for the next event, for which aws-lambda-go has no hook.
// It cancels each invocation's context just then, and the context package
// tells a parent with an AfterFunc method so, on the same goroutine.
func afterEachAnswer(hook func()) context.Context {
	return hookedContext{context.Background(), make(chan struct{}), hook}
}

type hookedContext struct {
	context.Context
	never chan struct{}
	hook  func()
}

// Done is not nil, or children would not register with this context at all.
func (c hookedContext) Done() <-chan struct{} { return c.never }

func (c hookedContext) AfterFunc(func()) (stop func() bool) {
	return func() bool {
		c.hook()
		return true
	}
}
