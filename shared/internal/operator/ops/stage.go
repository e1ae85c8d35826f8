// Package ops owns the operator's actions on a deployed stage: sending, invoking and
// pausing, and finding, replaying or discarding letters. It prints nothing, so the CLI
// and the console can share it.
package ops

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/manifest"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/settings"
)

// Errors that a caller may want to tell apart. Each is wrapped in a message that says
// what to do next.
var (
	ErrUnreachable     = errors.New("nothing answers")
	ErrNoCredentials   = errors.New("no AWS credentials")
	ErrNotDeployed     = manifest.ErrNotDeployed
	ErrNoLedger        = errors.New("the ledger cannot be read")
	ErrUnknownConsumer = errors.New("unknown consumer")
)

// Stage is a deployed stage, as its manifest describes it.
type Stage struct {
	manifest.Manifest
	// OnBusy, if set, is called once for each mapping that SetPaused must wait for because Lambda is busy with it.
	OnBusy func(Mapping)

	clock   replay.Clock
	aws     aws.Config
	sqs     *sqs.Client
	lambda  *lambda.Client
	invoker *lambda.Client
	sts     *sts.Client
	archive *archive.Reader
	bucket  blobstore.Store
	table   ledger.DynamoDB
	// reloaded holds the consumers that ReloadMasks last read. It is nil if the stage has no manifest in SSM.
	reloaded *atomic.Pointer[[]settings.DeployedConsumer]
	// rows is the same as the table field, unless the stage is a folder.
	rows   ledger.Table
	folder *scanned
}

// Open reads a stage's manifest and connects to its resources. It needs no project files.
func Open(ctx context.Context, target Target) (*Stage, error) {
	if target.Archive != "" {
		return openFolder(target)
	}
	cfg, err := target.config(ctx)
	if err != nil {
		return nil, err
	}
	// An invocation sends no data while the function runs, so its client needs a longer limit.
	invoker := lambda.NewFromConfig(withSilenceLimit(cfg, maxInvocation))
	cfg = withSilenceLimit(cfg, maxSilence)
	cfg.APIOptions = append(cfg.APIOptions, watchSilence)
	s := &Stage{clock: replay.SystemClock{}, aws: cfg, sqs: sqs.NewFromConfig(cfg), lambda: lambda.NewFromConfig(cfg), invoker: invoker}
	if s.Manifest, err = manifest.Read(ctx, cfg, target.Stage); err != nil {
		return nil, explain(err, target.Stage, cfg)
	}
	s.reloaded = new(atomic.Pointer[[]settings.DeployedConsumer])
	buckets := awsdeps.NewS3(cfg)
	s.archive, s.bucket = archive.NewReader(buckets, s.Bucket), blobstore.S3{API: buckets, Bucket: s.Bucket}
	s.table, s.sts = ledger.DynamoDB{API: dynamodb.NewFromConfig(cfg), Name: s.Table}, sts.NewFromConfig(cfg)
	s.rows = s.table
	return s, nil
}

const (
	// maxSilence is how long a call to AWS may receive nothing. The SDK then tries it again, twice.
	maxSilence = 20 * time.Second
	// maxInvocation is a little over the longest timeout that Lambda allows.
	maxInvocation = 16 * time.Minute
	// idleConnections is enough for the most calls that an action makes to one service at once.
	idleConnections = 2 * replay.ParallelWrites
)

// withSilenceLimit makes a call fail once it has received nothing for the given time. A limit on the whole call would also cut
// off a large download that is making progress.
func withSilenceLimit(cfg aws.Config, limit time.Duration) aws.Config {
	client, ok := cfg.HTTPClient.(*awshttp.BuildableClient) // it may hold a custom CA bundle
	if !ok {
		client = awshttp.NewBuildableClient()
	}
	// The SDK keeps only ten idle connections, and would open the others again for each batch of parallel calls.
	cfg.HTTPClient = client.WithReadTimeout(limit).WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConns, t.MaxIdleConnsPerHost = idleConnections, idleConnections
	})
	return cfg
}

// explain adds advice to an error from reading the manifest.
func explain(err error, stage string, cfg aws.Config) error {
	endpoint := aws.ToString(cfg.BaseEndpoint)
	var network *net.OpError
	unreachable := errors.As(err, &network) && network.Op == "dial" && endpoint != ""
	switch {
	case unreachable && stage == LocalStage:
		return fmt.Errorf("%w at %s: start the local stack with `siding local`, or name a deployed stage with --stage", ErrUnreachable, endpoint)
	case unreachable:
		return fmt.Errorf("%w at %s: check --endpoint and %s", ErrUnreachable, endpoint, endpointVariable)
	case errors.Is(err, ErrNotDeployed) && endpoint != "":
		return fmt.Errorf("stage %q is %w at %s: check --stage, or run it with `siding local --stage %s`", stage, err, endpoint, stage)
	case errors.Is(err, ErrNotDeployed):
		return fmt.Errorf("stage %q is %w in %s for these credentials: check AWS_PROFILE and AWS_REGION, or run `cdk deploy -c stage=%s`",
			stage, err, cfg.Region, stage)
	default:
		return err
	}
}

// Consumer returns the consumer of that name.
func (s *Stage) Consumer(name string) (settings.DeployedConsumer, error) {
	if i := slices.Index(s.ConsumerNames(), name); i >= 0 {
		return s.Consumers[i], nil
	}
	return settings.DeployedConsumer{}, fmt.Errorf("%w %q: %s has %s", ErrUnknownConsumer, name, s.Place(), Join(s.ConsumerNames()))
}

// ConsumerNames returns the consumers' names, sorted.
func (s *Stage) ConsumerNames() (names []string) {
	for _, c := range s.Consumers {
		names = append(names, c.Name)
	}
	return names
}

func (s *Stage) ledgerOf(consumer string) ledger.Ledger {
	return ledger.Ledger{Table: s.rows, Consumer: consumer}
}

// Operator returns the ARN of the credentials in use, which each action records.
func (s *Stage) Operator(ctx context.Context) (string, error) {
	if s.IsFolder() {
		return localUser(), nil
	}
	out, err := s.sts.GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return "", fmt.Errorf("ask STS who you are, for the record: %w", err)
	}
	return aws.ToString(out.Arn), nil
}
