// Package memstack runs a stage's functions in this process, on the production code,
// a clock that it moves itself and stand-ins for AWS. It backs package
// consumertest, the simulation and Siding's own tests.
package memstack

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// Options are a stage's surroundings.
type Options struct {
	// Output takes the functions' log lines.
	Output io.Writer
	// Seed picks message ids and jitter.
	Seed uint64
	// Now replaces the stage's own clock, which then cannot be moved. Under
	// testing/synctest, time.Now makes timeouts simulated too.
	Now func() time.Time
}

// Stage is what a plan's consumers share.
type Stage struct {
	Plan   *plan.Plan
	SQS    *fakesqs.Server
	Bucket *Bucket
	// Deps is the services that the functions use.
	Deps awsdeps.Deps
	// Fault, if set, decides the fate of each call that a process makes.
	Fault func(Call) fakesqs.Fault

	table     *table
	locations plan.Locations
	consumers []*Consumer

	mu     sync.Mutex
	now    time.Time
	chance *rand.Rand
	calls  []Call
}

const queueURLPrefix = "http://sqs.invalid/" + fakesqs.Account + "/"

// NewStage returns a stage with no consumer yet.
func NewStage(p *plan.Plan, o Options) *Stage {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], o.Seed)
	s := &Stage{Plan: p, now: time.Now().Truncate(time.Second), chance: rand.New(rand.NewPCG(o.Seed, 1))}
	if o.Now == nil {
		o.Now = s.ownTime
	}
	s.SQS = fakesqs.New(fakesqs.Options{Now: o.Now, Rand: rand.NewChaCha8(seed)})
	s.SQS.SetHook(func(call fakesqs.Call) fakesqs.Fault { return s.fate(Call{SQS, call}) })
	s.Bucket = &Bucket{gate: s.gate, objects: map[string][]byte{}}
	s.table = &table{gate: s.gate, rows: map[ledger.Key]ledger.Row{}}
	s.Deps = awsdeps.Deps{
		SQS:     sqsio.Client{API: s.SQSClient(awsdeps.StartNewChain)},
		Table:   s.table,
		Objects: s.Bucket,
		Now:     o.Now,
		Rand:    s.roll,
		Output:  &lockedWriter{w: o.Output},
	}
	s.locations = plan.Locations{QueueURLPrefix: queueURLPrefix, Queue: func(q plan.Queue) (string, string) {
		return fakesqs.ARN(q.Name), queueURLPrefix + q.Name
	}}
	return s
}

func (s *Stage) createQueue(q, dlq plan.Queue) error {
	if _, err := s.Deps.SQS.API.CreateQueue(context.Background(), &sqs.CreateQueueInput{QueueName: &q.Name, Attributes: q.Attributes(fakesqs.ARN(dlq.Name))}); err != nil {
		return fmt.Errorf("create queue %s: %w", q.Name, err)
	}
	return nil
}

// Now is the stage's time. Its own clock stands still until it is moved.
func (s *Stage) Now() time.Time { return s.Deps.Now() }

// Advance moves the stage's own clock on.
func (s *Stage) Advance(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now = s.now.Add(d)
}

func (s *Stage) ownTime() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.now
}

func (s *Stage) roll() float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.chance.Float64()
}

// Letters returns every letter in the archive, copies included.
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

type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(line)
}
