// Package memstack runs a stage's production code in this process, against in-memory
// AWS services and brokers and on a simulated clock. It can inject faults and
// crashes. Package consumertest, the simulation and Siding's own tests use it.
package memstack

import (
	"context"
	"encoding/binary"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/emulate/dynamo"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// Options configure a Stage.
type Options struct {
	// Output receives the functions' log lines.
	Output io.Writer
	// Seed determines message ids and jitter.
	Seed uint64
	// Now, if set, replaces the simulated clock, and Advance then has no effect. Under
	// testing/synctest, set it to time.Now so that timeouts are simulated too.
	Now func() time.Time
	// SQSLimits scales down the limits of each queue. The default is AWS's.
	SQSLimits fakesqs.Limits
	// DynamoDBLimits scales down the throughput of each partition key. The default is AWS's.
	DynamoDBLimits dynamo.Limits
	// Latency is how long each AWS call sleeps when a simulated process makes it. It does not move the simulated clock.
	Latency time.Duration
	// DiscardCalls leaves Stage.Calls empty, so that a long run does not grow in memory.
	DiscardCalls bool
}

// Stage holds the queues, bucket, ledger and clock that a plan's consumers share.
type Stage struct {
	Plan   *plan.Plan
	SQS    *fakesqs.Server
	Bucket *Bucket
	// Failures holds the records that a mapping has given up on, until the archiver imports them.
	Failures *Bucket
	// Deps holds the services that the functions use.
	Deps awsdeps.Deps
	// Fault, if set, chooses the fault for each call that a process makes.
	Fault func(Call) fakesqs.Fault

	options   Options
	table     *table
	locations plan.Locations
	consumers []*Consumer

	// outputMu serialises the writes to Deps.Output.
	outputMu sync.Mutex

	mu      sync.Mutex
	now     time.Time
	random  *rand.Rand
	calls   []Call
	skipped []error
}

const queueURLPrefix = "http://sqs.invalid/" + fakesqs.Account + "/"

// NewStage returns a stage with no consumer yet.
func NewStage(p *plan.Plan, o Options) *Stage {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], o.Seed)
	s := &Stage{Plan: p, options: o, now: time.Now().Truncate(time.Second), random: rand.New(rand.NewPCG(o.Seed, 1))}
	if o.Now == nil {
		o.Now = s.simulatedNow
	}
	s.SQS = fakesqs.New(fakesqs.Options{Now: o.Now, Rand: rand.NewChaCha8(seed), Limits: o.SQSLimits})
	s.SQS.SetHook(func(call fakesqs.Call) fakesqs.Fault { return s.faultFor(Call{SQS, call}) })
	s.Bucket = &Bucket{stage: s, objects: map[string][]byte{}}
	s.Failures = &Bucket{stage: s, objects: map[string][]byte{}}
	s.table = &table{stage: s, partitions: map[string]map[string]ledger.Row{}, throughput: dynamo.NewThroughput(o.DynamoDBLimits, o.Now)}
	s.Deps = awsdeps.Deps{
		SQS:        sqsio.Client{API: s.SQSClient(awsdeps.StartNewChain)},
		Table:      s.table,
		Objects:    s.Bucket,
		Now:        o.Now,
		SleepUntil: s.sleepUntil,
		Rand:       s.randomFloat,
		Output:     o.Output,
	}
	s.locations = plan.Locations{QueueURLPrefix: queueURLPrefix, Queue: func(q plan.Queue) (string, string) {
		return fakesqs.ARN(q.Name), queueURLPrefix + q.Name
	}}
	return s
}

// Now returns the stage's time. The simulated clock moves only on Advance.
func (s *Stage) Now() time.Time { return s.Deps.Now() }

// Advance moves the simulated clock forward.
func (s *Stage) Advance(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now = s.now.Add(d)
}

// sleepUntil moves the simulated clock to t. If Options.Now is set, it really sleeps
// instead, and returns early if ctx's process ends.
func (s *Stage) sleepUntil(ctx context.Context, t time.Time) error {
	if s.options.Now == nil {
		s.mu.Lock()
		s.now = retry.Later(s.now, t)
		s.mu.Unlock()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(ProcessOf(ctx).lifetime, cancel)()
	if err := awsdeps.Sleep(ctx, t.Sub(s.Now())); err != nil || ProcessOf(ctx).Alive() {
		return err
	}
	return ErrCrashed
}

func (s *Stage) simulatedNow() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.now
}

func (s *Stage) randomFloat() float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.random.Float64()
}

// Letters returns every letter in the archive, including duplicates.
func (s *Stage) Letters() ([]letter.Letter, error) {
	var letters []letter.Letter
	objects := s.Bucket.Objects(settings.LettersPrefix)
	for _, key := range slices.Sorted(maps.Keys(objects)) {
		for l, err := range archive.Decode(key, objects[key]) {
			if err != nil {
				return nil, err
			}
			letters = append(letters, l)
		}
	}
	return letters, nil
}
