// Package local runs a stage on this machine and needs only Go. It runs the real
// function binaries under AWS's runtime emulator, behind one loopback endpoint
// that stands in for AWS. Every setting comes from the plan.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/internal/emulate/dynamo"
	fakelambda "github.com/siding-dlq/siding/shared/internal/emulate/lambda"
	"github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/local/fakesqs"
	"github.com/siding-dlq/siding/shared/plan"
)

// The region and account of a stack that Start made.
const (
	Region  = sqs.Region
	Account = sqs.Account
)

// Programs are the main packages that a stack builds in addition to the plan's functions. A
// project's go.mod must list them as tools.
var Programs = []string{fakelambda.EmulatorPackage, storesPackage}

// Options say what to run and where.
type Options struct {
	Plan *plan.Plan
	// StageFile is optional. It is the file that Plan was loaded from, for Watch to watch.
	StageFile string
	// Dir is the project's root, where `go build` runs.
	Dir string
	// Listen is the endpoint's address, which must be on loopback. It defaults
	// to a free port of 127.0.0.1.
	Listen string
	// KafkaBrokers are plaintext brokers to use in place of the embedded one.
	KafkaBrokers []string
	// RabbitMQ is the AMQP URL of a broker. Without one, RabbitMQ consumers run
	// but have no mapping on their queue.
	RabbitMQ string
	// SQSLimits scales down the limits of each queue. The default is AWS's.
	SQSLimits fakesqs.Limits
	// DynamoDBLimits scales down the throughput of each partition key. The default is AWS's.
	DynamoDBLimits DynamoDBLimits
	// Latency is added to each call to the endpoint, to stand for the round trip to AWS.
	Latency time.Duration
	// Debug names a consumer to debug. It is built for a debugger, runs as one process and gets
	// very long timeouts. Instructions for attaching are written to Progress.
	Debug string
	// DiscardCalls leaves Stack.Calls empty, so that a long run does not grow in memory.
	DiscardCalls bool
	// Logs gets the functions' output, unchanged, one whole line in each write.
	Logs io.Writer
	// Notifications gets what the alarm topic would send by email.
	Notifications io.Writer
	// Progress gets lines for a person: what is being built, and the stack's
	// own errors.
	Progress io.Writer
}

// Stack is a running stage. Its data lasts until it is closed.
type Stack struct {
	gateway        *gateway
	builder        *fakelambda.Builder
	stageFile      stageFile
	sqs            *sqs.Server
	ledger         *dynamo.Throughput
	feeds          []*feed
	streams        streams
	options        Options
	locations      plan.Locations
	logs, progress io.Writer
	// failures reaches the failure bucket without passing the gateway.
	failures blobstore.S3
	// debugged is the consumer that Options.Debug names. It keeps its original timeouts from the stage file.
	debugged *plan.Consumer

	// closers run last to first.
	closers  []func() error
	once     sync.Once
	closeErr error
}

// Start builds the plan's functions, creates its resources and starts polling.
// Ctx bounds only the start; the stack then runs until Close.
func Start(ctx context.Context, o Options) (*Stack, error) {
	return open(ctx, o, func(s *Stack) ([]fakelambda.Function, error) {
		if err := s.prepareDebugging(); err != nil {
			return nil, err
		}
		return s.provision(ctx, s.options.Plan)
	})
}

// open starts a stack with the functions that prepare returns. prepare must also set
// the gateway's handlers for SQS, SNS, S3, SSM and DynamoDB.
func open(ctx context.Context, o Options, prepare func(*Stack) ([]fakelambda.Function, error)) (_ *Stack, err error) {
	if o.Plan == nil {
		return nil, errors.New("a local stack needs a plan")
	}
	s := &Stack{options: o, logs: fakelambda.Shared(o.Logs), progress: fakelambda.Shared(o.Progress)}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if s.stageFile, err = readStageFile(o.StageFile); err != nil {
		return nil, err
	}
	// Early, so that a busy port is reported before a long build.
	if s.gateway, err = listen(ctx, cmp.Or(o.Listen, "127.0.0.1:0")); err != nil {
		return nil, err
	}
	s.closers = append(s.closers, s.gateway.close)
	s.gateway.latency, s.gateway.discardCalls = o.Latency, o.DiscardCalls
	if o.Plan.Publish != nil {
		s.gateway.publish = o.Plan.Publish.Function.Name
	}
	if s.builder, err = fakelambda.NewBuilder(o.Dir, s.progress); err != nil {
		return nil, err
	}
	s.closers = append(s.closers, s.builder.Close)
	functions, err := prepare(s)
	if err == nil {
		err = s.run(ctx, functions)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Endpoint is the URL that serves SQS, S3, DynamoDB, SSM and parts of SNS, Kinesis,
// Lambda and STS. It is also the publish function's URL.
// Its host is an IP address, which makes the SDK use path-style S3.
func (s *Stack) Endpoint() string { return "http://" + s.gateway.listener.Addr().String() }

// Config returns what an SDK client needs to call the stack.
func (s *Stack) Config() aws.Config { return Config(s.Endpoint(), s.gateway.region) }

// Config returns SDK settings for an emulator. They have dummy credentials and
// take nothing from the environment, so they cannot reach an AWS account.
func Config(endpoint, region string) aws.Config {
	return aws.Config{
		Region:       region,
		BaseEndpoint: &endpoint,
		Credentials:  credentials.NewStaticCredentialsProvider("test", "test", ""),
	}
}

// SQS returns the stack's SQS server, or nil for an attached stack. Unlike Stack.SetHook,
// the server's hook can fail single entries of a batch.
func (s *Stack) SQS() fakesqs.Server {
	if s.sqs == nil {
		return nil
	}
	return s.sqs
}

// Calls returns the AWS calls that the functions have made, oldest first.
func (s *Stack) Calls() []Call {
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	return slices.Clone(s.gateway.calls)
}

// SetHook sets a hook that runs for each later call to the endpoint. A nil hook removes it. If the hook returns an error,
// the call changes nothing and gets status 503. The hook does not see the pollers' calls, which bypass the endpoint.
func (s *Stack) SetHook(hook func(Call) error) {
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	s.gateway.hook = hook
}

// Environment is a running process of a function, with its runtime emulator.
type Environment = fakelambda.Environment

// Environments returns the named function's environments, oldest first.
func (s *Stack) Environments(function string) []Environment {
	if pool := s.gateway.pools[function]; pool != nil {
		return pool.Environments()
	}
	return nil
}

// Redeploy replaces every process of the named function, as a deploy does:
// invocations under way finish, and later ones start cold. It builds nothing.
func (s *Stack) Redeploy(function string) error {
	pool := s.gateway.pools[function]
	if pool == nil {
		return fmt.Errorf("the stack has no function %s", function)
	}
	pool.Replace()
	return nil
}

// UpdateQueues updates each of the plan's queues in place, as a deploy would if it changed the queue. Such an update
// resets MaximumMessageSize if the plan omits it. UpdateQueues fails on an attached stack, which has no queues of its own.
func (s *Stack) UpdateQueues(ctx context.Context) error {
	if s.sqs == nil {
		return errors.New("an attached stack has no queues of its own")
	}
	for _, c := range s.options.Plan.Consumers {
		for _, q := range s.options.Plan.QueuesOf(c) {
			if err := s.sqs.UpdateQueue(ctx, q.Name, q.Attributes(sqs.ARN(c.DLQ.Name))); err != nil {
				return err
			}
		}
	}
	return nil
}

// Close stops every process, and returns once their last lines are in Logs.
func (s *Stack) Close() error {
	s.once.Do(func() {
		for _, closer := range slices.Backward(s.closers) {
			s.closeErr = errors.Join(s.closeErr, closer())
		}
	})
	return s.closeErr
}

func (s *Stack) onClose(stop func()) {
	s.closers = append(s.closers, func() error {
		stop()
		return nil
	})
}
