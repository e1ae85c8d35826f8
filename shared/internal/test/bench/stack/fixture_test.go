package stack

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

const patience = 5 * time.Minute

// stage is a local stack of one consumer. It is also that stack's log.
type stage struct {
	*local.Stack
	b        *testing.B
	consumer plan.Consumer
	// holdRetries leaves the retry queue's mapping off after a pause.
	holdRetries bool

	mu sync.Mutex
	// ran is when each drill began its first run that was to succeed, and ranLast its latest.
	ran, ranLast map[string]time.Time
}

// start takes the consumer's settings. The caller closes the stage.
func start(b *testing.B, consumer string) *stage { return startWith(b, consumer, local.Options{}) }

func startWith(b *testing.B, consumer string, options local.Options) *stage {
	p, err := plan.Parse("bench", "bench.yaml", []byte("consumers: {drill: {"+consumer+"}}"))
	require.NoError(b, err)
	s := &stage{b: b, consumer: p.Consumers[0], ran: map[string]time.Time{}, ranLast: map[string]time.Time{}}
	options.Plan, options.Dir, options.Logs = p, testtool.Root(b), s
	s.Stack, err = local.Start(b.Context(), options)
	require.NoError(b, err)
	return s
}

func (s *stage) close() { require.NoError(s.b, s.Close()) }

func (s *stage) Write(line []byte) (int, error) {
	var run struct {
		Drill string
		OK    bool
	}
	if json.Unmarshal(line, &run) == nil && run.OK {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.ranLast[run.Drill] = time.Now()
		if _, again := s.ran[run.Drill]; !again {
			s.ran[run.Drill] = time.Now()
		}
	}
	return len(line), nil
}

// await waits for the drills, and returns when each ran.
func (s *stage) await(ids []string) (times []time.Time) {
	require.Eventually(s.b, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		for len(times) < len(ids) && !s.ran[ids[len(times)]].IsZero() {
			times = append(times, s.ran[ids[len(times)]])
		}
		return len(times) == len(ids)
	}, patience, 10*time.Millisecond, "healthy messages never ran")
	return times
}

// drain opens the backlog that fill makes, and returns the seconds until the
// last of the drills has run.
func (s *stage) drain(healthy []string, fill func()) float64 {
	opened := s.behindAPause(fill)
	return slices.MaxFunc(s.await(healthy), time.Time.Compare).Sub(opened).Seconds()
}

// behindAPause calls fill while the consumer's mappings are off, and returns
// when it began to turn them on.
func (s *stage) behindAPause(fill func()) time.Time {
	client, ctx := lambda.NewFromConfig(s.Config()), s.b.Context()
	listed, err := client.ListEventSourceMappings(ctx, &lambda.ListEventSourceMappingsInput{FunctionName: &s.consumer.Function.Name})
	require.NoError(s.b, err)
	set := func(on bool) {
		for _, m := range listed.EventSourceMappings {
			on := on && (!s.holdRetries || settings.QueueNameOf(aws.ToString(m.EventSourceArn)) != s.consumer.Retry.Name)
			_, err := client.UpdateEventSourceMapping(ctx, &lambda.UpdateEventSourceMappingInput{UUID: m.UUID, Enabled: &on})
			require.NoError(s.b, err)
		}
	}
	// A mapping refuses an update, and may still poll, until its last change is complete.
	awaitChanges := func() {
		for _, m := range listed.EventSourceMappings {
			require.Eventually(s.b, func() bool {
				got, err := client.GetEventSourceMapping(ctx, &lambda.GetEventSourceMappingInput{UUID: m.UUID})
				return err == nil && (*got.State == "Enabled" || *got.State == "Disabled")
			}, patience, 10*time.Millisecond)
		}
	}
	awaitChanges()
	set(false)
	awaitChanges()
	fill()
	opened := time.Now()
	set(true)
	return opened
}

func (s *stage) enqueue(queue plan.Queue, bodies ...string) {
	outgoing := make([]sqsio.Outgoing, len(bodies))
	for i, body := range bodies {
		outgoing[i].Body = body
	}
	for _, sent := range (sqsio.Client{API: s.SQS().Client()}).Send(s.b.Context(), s.Endpoint()+"/"+local.Account+"/"+queue.Name, outgoing) {
		require.NoError(s.b, sent.Err)
	}
}

// drills returns n bodies, and the ids of the healthy ones. With poison, every tenth fails.
func drills(name string, n, sleepMS int, poison bool) (bodies, healthy []string) {
	for i := range n {
		id, do := fmt.Sprint(name, i), "fail"
		if !poison || i%10 != 0 {
			do, healthy = "ok", append(healthy, id)
		}
		bodies = append(bodies, fmt.Sprintf(`{"id":%q,"do":%q,"sleep_ms":%d}`, id, do, sleepMS))
	}
	return bodies, healthy
}

// sized is a tenth of n under -short, which only shows that a benchmark runs.
func sized(n int) int {
	if testing.Short() {
		return n / 10
	}
	return n
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
