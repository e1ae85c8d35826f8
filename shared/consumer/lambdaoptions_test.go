package consumer_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/consumer"
)

const envRegion = "TEST_REGION"

type regionKey struct{}

// optionsFromEnv returns the options of a real process. With envRegion set, aws-lambda-go
// puts its value in each context, and each run prints what it finds there.
func optionsFromEnv() []consumer.Option {
	region := os.Getenv(envRegion)
	if region == "" {
		return nil
	}
	return []consumer.Option{
		consumer.WithLambdaOptions(lambda.WithContextValue(regionKey{}, region)),
		consumer.WithMiddleware(func(ctx context.Context, m consumer.Message[consumer.Undecoded], next func(context.Context) error) error {
			fmt.Printf("%s has the region %v\n", m.ID, ctx.Value(regionKey{}))
			return next(ctx)
		}),
	}
}

func TestLambdaOptionsApplyInEveryWorker(t *testing.T) {
	t.Parallel()
	f := startFunction(t, time.Minute, envRegion+"=north")
	for _, body := range []string{"before", "exit", "after"} {
		assert.JSONEq(t, noFailures, string(f.Invoke(t, batchOf(body))))
		assert.Contains(t, f.log(t), body+" has the region north")
	}
	logged := f.log(t)
	assert.Greater(t, strings.Count(logged, "exit has the region north"), 1, "a new worker finishes the invocation")
	assert.NotContains(t, logged, "has the region <nil>")
}
