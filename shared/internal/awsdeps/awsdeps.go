// Package awsdeps creates the AWS clients that Siding's functions use, and has their helpers for
// deadlines and start-up.
package awsdeps

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go/middleware"

	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/redact"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/settings"
)

// Deps holds the AWS clients, clock and log output that a function uses. Tests replace them.
type Deps struct {
	SQS     sqsio.Client
	Table   ledger.Table
	Objects blobstore.Store
	// Topics is nil in a function that sends no notifications.
	Topics Topics
	// Now is the clock for timestamps and backoffs. Timeouts always use the real clock.
	Now func() time.Time
	// SleepUntil waits until Now reaches t. It returns an error if ctx ends first.
	SleepUntil func(ctx context.Context, t time.Time) error
	// Rand returns a random number from 0 to 1.
	Rand func() float64
	// Output receives log lines and metrics. Each write is one whole line.
	Output io.Writer
}

// Topics publishes to SNS.
type Topics interface {
	// Publish sends a notification. byProtocol is a JSON object with a text for each protocol, and a default text.
	Publish(ctx context.Context, topicARN, subject, byProtocol string) error
}

// Connect returns the dependencies of a function on AWS. It makes no AWS call.
func Connect(ctx context.Context, stage settings.Stage) (Deps, error) {
	// By default the SDK keeps ten idle connections, and would open the rest again for each round of parallel calls.
	client := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.MaxIdleConnsPerHost = t.MaxIdleConns })
	cfg, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(client))
	if err != nil {
		return Deps{}, fmt.Errorf("load the AWS configuration: %w", err)
	}
	return Deps{
		SQS:        sqsio.Client{API: sqs.NewFromConfig(cfg, StartNewChain)},
		Table:      ledger.DynamoDB{API: dynamodb.NewFromConfig(cfg), Name: stage.Table},
		Objects:    blobstore.S3{API: NewS3(cfg), Bucket: stage.Bucket},
		Now:        time.Now,
		SleepUntil: func(ctx context.Context, t time.Time) error { return Sleep(ctx, time.Until(t)) },
		Rand:       rand.Float64,
		Output:     os.Stdout,
	}, nil
}

// Sleep waits for d on the real clock, or until ctx ends. It returns ctx's error.
func Sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// NewS3 returns an S3 client that also works with an emulator.
func NewS3(cfg aws.Config) *s3.Client {
	return s3.NewFromConfig(cfg, func(o *s3.Options) {
		o.UsePathStyle = o.BaseEndpoint != nil // an emulator has no host name for each bucket
		o.DisableLogOutputChecksumValidationSkipped = true
	})
}

// StartNewChain removes the invocation's trace header from Siding's SQS requests. Lambda's loop detection counts invocations in
// that header and refuses the 17th, which would stop a requeued message too early. Siding limits its own loops, by age or by
// hop count.
func StartNewChain(o *sqs.Options) {
	o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
		_, err := stack.Build.Remove("RecursionDetection")
		return err
	})
}

// Logger returns a logger of JSON lines, at the level that Lambda's logging configuration sets.
func (s Deps) Logger() *slog.Logger {
	levels := map[string]slog.Level{"TRACE": slog.LevelDebug - 4, "DEBUG": slog.LevelDebug, "WARN": slog.LevelWarn, "ERROR": slog.LevelError, "FATAL": slog.LevelError + 4}
	level := levels[strings.ToUpper(os.Getenv("AWS_LAMBDA_LOG_LEVEL"))] // INFO is the zero value
	return slog.New(slog.NewJSONHandler(s.Output, &slog.HandlerOptions{Level: level}))
}

// RequestID returns the id of the invocation that ctx belongs to.
func RequestID(ctx context.Context) string {
	if lc, ok := lambdacontext.FromContext(ctx); ok {
		return lc.AwsRequestID
	}
	return ""
}

// WithHalfDeadline returns a context with half of the time that ctx has left, so
// that a call that never answers leaves time for the step after it.
func WithHalfDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	return shorten(ctx, 0.5)
}

// WithEarlyDeadline returns a context with 90% of the time that ctx has left. The rest gives a slow function time to answer.
func WithEarlyDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	return shorten(ctx, 0.9)
}

func shorten(ctx context.Context, share float64) (context.Context, context.CancelFunc) {
	deadline, ok := ctx.Deadline()
	if !ok {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, time.Duration(float64(time.Until(deadline))*share))
}

// ExitIf ends a function that cannot start, and logs why.
func ExitIf(err error, function string) {
	if err != nil {
		slog.New(slog.NewJSONHandler(os.Stdout, nil)).Error("the "+function+" cannot start", "error", redact.Secrets(err.Error()))
		os.Exit(1)
	}
}
