// Package archiver is the Lambda function that moves letters from a stage's DLQs to
// its archive. It acknowledges a message only after storing it.
package archiver

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/config"
	lambdaapi "github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/sns"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/metrics"
	"github.com/siding-dlq/siding/shared/internal/notify"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/settings"
)

// Start runs the archiver as this Lambda function. It does not return.
func Start() {
	s, err := settings.FromEnv[settings.Archiver]()
	awsdeps.ExitIf(err, "archiver")
	if megabytes := lambdacontext.MemoryLimitInMB; megabytes > 0 {
		// Without a limit, Go lets the heap grow to twice the live data before collecting.
		debug.SetMemoryLimit(int64(megabytes) << 20 / 2)
	}
	deps, err := awsdeps.Connect(context.Background(), s.Stage)
	awsdeps.ExitIf(err, "archiver")
	cfg, err := config.LoadDefaultConfig(context.Background())
	awsdeps.ExitIf(err, "archiver")
	deps.Topics = notify.SNS{API: sns.NewFromConfig(cfg)}
	a := New(s, deps)
	a.Mappings = lambdaapi.NewFromConfig(cfg)
	if s.Stage.FailureBucket != "" {
		a.connectFailures(cfg)
	}
	lambda.Start(a)
}

// Archiver is the function's handler.
type Archiver struct {
	settings.Archiver
	// Mappings is needed only on the schedule, in a stage that reads a broker.
	Mappings lambdaapi.ListEventSourceMappingsAPIClient
	// Failures is nil unless the stage has a failure bucket. If it has one, Consumers returns the consumers in the stage's
	// manifest.
	Failures  FailureBucket
	Consumers func(context.Context) ([]settings.DeployedConsumer, error)

	deps     awsdeps.Deps
	notifier notify.Notifier
	log      *slog.Logger
}

// New returns an archiver that uses deps to reach AWS.
func New(s settings.Archiver, deps awsdeps.Deps) *Archiver {
	return &Archiver{Archiver: s, deps: deps, notifier: notify.Notifier{Stage: s.Stage.Name, Notify: s.Notify, Deps: deps}, log: deps.Logger()}
}

// Invoke archives one batch from a DLQ, and responds with the messages that it could not store. It also handles events from the
// stage's schedule and from the failure bucket.
func (a *Archiver) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	if isSchedule(payload) {
		return a.onSchedule(ctx)
	}
	if key := failureKeyOf(payload); key != "" && a.Failures != nil {
		a.reportImport(key, a.importFailure(ctx, key))
		return []byte("{}"), nil
	}
	records, err := sqsio.ParseEvent(payload)
	if err != nil {
		return nil, fmt.Errorf("unsupported event for the archiver: not an SQS event: %w", err)
	}
	consumer, ok := a.ConsumerOf(records[0].QueueARN)
	if !ok {
		return nil, fmt.Errorf("unsupported event for the archiver: %.200q is not a DLQ of stage %s", records[0].QueueARN, a.Stage.Name)
	}
	ctx, cancel := awsdeps.WithEarlyDeadline(ctx)
	defer cancel()
	log := a.log.With("consumer", consumer, "request_id", awsdeps.RequestID(ctx))

	stored := a.store(ctx, consumer, records, log)
	var failed []string
	for i := range records {
		if !stored[i] {
			failed = append(failed, records[i].MessageID)
		}
	}
	var counts metrics.Set
	counts.Add(settings.MetricArchived, len(records)-len(failed))
	counts.Add(settings.MetricArchiveFailed, len(failed))
	if err := counts.Publish(a.deps.Output, a.Stage.Name, consumer, a.deps.Now()); err != nil {
		log.Warn("metrics were not published", "error", err)
	}
	return sqsio.Response(failed)
}
