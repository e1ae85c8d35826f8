package stack

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/internal/source/kafka/kafkaclient"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// With much fewer than the default, a heap is still warming up when the check of memory takes its first reading.
var soakMessages = flag.Int("messages", 1_000_000, "how many messages each part of the soak sends, in whole thousands")

const (
	// soakRound messages are sent at a time, and the producer stays at most
	// soakLead ahead, so that retries and kills are spread over the whole run.
	soakRound = 1000
	soakLead  = 6000
	soakKeys  = 10_000
)

const soakStage = `
archive: {timeout: 5s}
x-drill: &drill {handler: ./functions/drill, timeout: 5s, function_timeout: 12s, visibility: 13s}
consumers:
  sqs: {<<: *drill, batch_size: 50, archive: {interval: 1s}}
  fifo: {<<: *drill, sqs: {fifo: true}}
  kafka: {<<: *drill, batch_size: 50, kafka: {topic: soak, brokers: ["localhost:9092"], auth: none, start: earliest, partitions: 3, watch_oversize: false}}
`

// soaked is one message and what became of it. Its exported fields are the drill's.
type soaked struct {
	ID    string `json:"id"`
	Do    string `json:"do"`
	Times int    `json:"times,omitempty"`

	consumer, key, body string
	runs, successes     int
	letters             []letter.Letter
}

// soak is a stack under load. It is also that stack's log.
type soak struct {
	*local.Stack
	b     *testing.B
	plan  *plan.Plan
	kafka *kafkaclient.Client

	messages []soaked
	// begun counts the messages that have run, and runs all their runs.
	begun, runs atomic.Int64
	// survived counts the crashes that a replacement worker has logged.
	survived atomic.Int64
}

// BenchmarkSoak sends messages of which 5% fail through the real binaries, kills
// their processes at random, and accounts for every message. Each part runs once.
func BenchmarkSoak(b *testing.B) {
	for _, victims := range []victims{workers, sandboxes} {
		b.Run("kill="+string(victims), func(b *testing.B) { runSoak(b, victims) })
	}
}

func runSoak(b *testing.B, victims victims) {
	p, err := plan.Parse("soak", "soak.yaml", []byte(soakStage))
	require.NoError(b, err)
	s := &soak{b: b, plan: p, messages: soakTraffic(b, sized(*soakMessages)/soakRound*soakRound)}
	s.Stack, err = local.Start(b.Context(), local.Options{Plan: p, Dir: testtool.Root(b), Logs: s})
	require.NoError(b, err)
	defer func() { assert.NoError(b, s.Close()) }()
	var reader settings.DeployedConsumer
	s.parameter(settings.ConsumerParameter(p.Stage, "kafka"), &reader)
	s.kafka, err = kafkaclient.Connect(b.Context(), s.Config(), *reader.Kafka)
	require.NoError(b, err)
	defer s.kafka.Close()

	began, killer, gauge := time.Now(), newKiller(s, victims), newGauge(s)
	ctx, stop := context.WithCancel(b.Context())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop()
	watching.Go(func() { killer.run(ctx) })
	watching.Go(func() { gauge.run(ctx) })
	s.produce()
	s.await("the queues never emptied", s.drained)
	stop()
	watching.Wait()
	took := time.Since(began)
	s.readLetters()
	require.NoError(b, s.Close()) // so that the last lines are in

	for b.Loop() { // without it, -benchtime would call this function again
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took.Seconds(), "s")
	s.account(killer.interrupted)
	killer.report()
	gauge.report()
}

// soakTraffic gives 70% to the standard queue, and 15% each to FIFO and Kafka.
func soakTraffic(b *testing.B, n int) []soaked {
	chance := rand.New(rand.NewPCG(1, 2))
	failures := []soaked{{Do: "fail"}, {Do: "panic"}, {Do: "permanent"}, {Do: "fail", Times: 1}, {Do: "fail", Times: 2}}
	messages := make([]soaked, n)
	for i := range messages {
		m := soaked{Do: "ok"}
		if i%20 == 0 {
			m = failures[i/20%len(failures)]
		}
		m.ID, m.consumer = strconv.Itoa(i), "sqs"
		if share := chance.IntN(100); share < 30 {
			m.consumer, m.key = []string{"fifo", "kafka"}[share%2], fmt.Sprint("key-", chance.IntN(soakKeys))
		}
		body, err := json.Marshal(m)
		require.NoError(b, err)
		m.body = string(body)
		messages[i] = m
	}
	return messages
}

// Write is given one line at a time.
func (s *soak) Write(line []byte) (int, error) {
	var run struct {
		Drill *int `json:"drill,string"`
		OK    bool
		Msg   string
	}
	if json.Unmarshal(line, &run) == nil && run.Drill != nil {
		m := &s.messages[*run.Drill]
		if m.runs++; m.runs == 1 {
			s.begun.Add(1)
		}
		if run.OK {
			m.successes++
		}
		s.runs.Add(1)
	} else if run.Msg == "worker crashed" {
		s.survived.Add(1)
	}
	return len(line), nil
}

func (s *soak) parameter(name string, into any) {
	out, err := ssm.NewFromConfig(s.Config()).GetParameter(s.b.Context(), &ssm.GetParameterInput{Name: &name})
	require.NoError(s.b, err)
	require.NoError(s.b, json.Unmarshal([]byte(*out.Parameter.Value), into))
}

func (s *soak) await(never string, done func() bool) {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(50 * time.Millisecond) {
		require.True(s.b, time.Now().Before(deadline), never)
	}
}

func (s *soak) produce() {
	queues := sqsio.Client{API: s.SQS().Client()}
	for sent := 0; sent < len(s.messages); sent += soakRound {
		s.await("the consumers stalled", func() bool { return sent-int(s.begun.Load()) < soakLead })
		var records []*kgo.Record
		outgoing := map[string][]sqsio.Outgoing{}
		for i := sent; i < sent+soakRound; i++ {
			switch m := &s.messages[i]; m.consumer {
			case "kafka":
				records = append(records, kgo.KeyStringRecord(m.key, m.body))
			case "fifo":
				outgoing[m.consumer] = append(outgoing[m.consumer], sqsio.Outgoing{Body: m.body, GroupID: m.key, DeduplicationID: m.ID})
			default:
				outgoing[m.consumer] = append(outgoing[m.consumer], sqsio.Outgoing{Body: m.body})
			}
		}
		require.NoError(s.b, s.kafka.ProduceSync(s.b.Context(), records...).FirstErr())
		for _, c := range s.plan.Consumers {
			if c.Kafka == nil {
				for _, result := range queues.Send(s.b.Context(), s.Endpoint()+"/"+local.Account+"/"+c.SQS.Queue.Name, outgoing[c.Name]) {
					require.NoError(s.b, result.Err)
				}
			}
		}
	}
}

// drained looks in the order that messages travel, so that one which moves
// meanwhile is not missed.
func (s *soak) drained() bool {
	for _, c := range s.plan.Consumers {
		queues := []string{c.Retry.Name, c.DLQ.Name}
		if c.Kafka == nil {
			queues = append([]string{c.SQS.Queue.Name}, queues...)
		} else if lag, err := s.kafka.Lag(s.b.Context()); !assert.NoError(s.b, err) || lag > 0 {
			return false
		}
		for _, name := range queues {
			if n, _ := s.SQS().Contents(name); n > 0 {
				return false
			}
		}
	}
	return true
}

// readLetters matches them by body, so one that changed on the way matches nothing.
func (s *soak) readLetters() {
	var stage settings.Stage
	s.parameter(settings.StageParameter(s.plan.Stage), &stage)
	byBody := map[string]*soaked{}
	for i := range s.messages {
		byBody[s.messages[i].body] = &s.messages[i]
	}
	bucket := s3.NewFromConfig(s.Config(), func(o *s3.Options) { o.DisableLogOutputChecksumValidationSkipped = true })
	for _, c := range s.plan.Consumers {
		for l, err := range archive.NewReader(bucket, stage.Bucket).Letters(s.b.Context(), archive.Query{Consumer: c.Name}) {
			require.NoError(s.b, err)
			m := byBody[l.Message.Body]
			require.True(s.b, m != nil && m.consumer == c.Name && m.key == l.Message.Key, "letter %s is of no message that was sent", l.ID)
			m.letters = append(m.letters, l)
		}
	}
}

// account fails for a message that is lost, or has a letter that neither its own
// failures nor the kills explain.
func (s *soak) account(interrupted map[string]bool) {
	var lost, unexplained []string
	var handled, archived, both, repeatedRuns, repeatedLetters, healthy, flaky float64
	for _, m := range s.messages {
		repeatedRuns += float64(max(m.successes-1, 0))
		repeatedLetters += float64(max(len(m.letters)-1, 0))
		switch {
		case m.successes > 0 && len(m.letters) > 0:
			both++
		case m.successes > 0:
			handled++
		case len(m.letters) > 0:
			archived++
		default:
			lost = append(lost, m.consumer+" "+m.body)
		}
		for _, l := range m.letters {
			if !m.explains(l, interrupted) {
				unexplained = append(unexplained, fmt.Sprintf("%s %s: %s after %+v", m.consumer, m.body, l.Reason, l.History))
			}
		}
		if len(m.letters) > 0 && m.Do == "ok" {
			healthy++
		} else if len(m.letters) > 0 && m.Times > 0 {
			flaky++
		}
	}
	for unit, n := range map[string]float64{
		"sent": float64(len(s.messages)), "handled": handled, "archived": archived, "handled-and-archived": both, "lost": float64(len(lost)),
		"duplicate-successes": repeatedRuns, "duplicate-letters": repeatedLetters, "healthy-archived-for-kills": healthy, "flaky-archived-for-kills": flaky,
	} {
		s.b.ReportMetric(n, unit)
	}
	assert.Empty(s.b, lost, "lost")
	assert.Empty(s.b, unexplained, "wrongly archived")
}

// explains reports whether m had all its attempts, and each either failed as it
// was told to or was in an invocation that was killed. docs/reference/guarantees.md lets
// such a kill be charged to a message that runs alone.
func (m soaked) explains(l letter.Letter, interrupted map[string]bool) bool {
	told := map[string]letter.Outcome{"fail": letter.OutcomeFailed, "panic": letter.OutcomePanicked}[m.Do]
	for _, run := range l.History {
		own := m.Do == "permanent" && l.Reason == letter.Rejected || run.Outcome == told && (m.Times == 0 || run.Attempt <= m.Times)
		if killed := run.Outcome == letter.OutcomeCrashed && interrupted[run.RequestID]; !own && !killed {
			return false
		}
	}
	// An attempt can have several runs, as a first crash may be bad luck.
	hadAll := len(l.History) > 0 && l.History[len(l.History)-1].Attempt == retry.DefaultPolicy().Attempts
	return hadAll || m.Do == "permanent" && l.Reason == letter.Rejected
}

func TestSoakExplainsALetterOnlyByFailuresAndKills(t *testing.T) {
	after := func(outcomes ...letter.Outcome) (l letter.Letter) {
		for i, outcome := range outcomes {
			l.History = append(l.History, letter.Run{Attempt: i + 1, Outcome: outcome, RequestID: strconv.Itoa(i + 1)})
		}
		return l
	}
	const failed, crashed = letter.OutcomeFailed, letter.OutcomeCrashed
	flaky, third := soaked{Do: "fail", Times: 2}, map[string]bool{"3": true}
	assert.True(t, flaky.explains(after(failed, failed, crashed), third))
	assert.False(t, flaky.explains(after(failed, failed, crashed), nil), "nothing killed it")
	assert.False(t, flaky.explains(after(failed, failed, failed), third), "its third attempt succeeds")
	assert.False(t, flaky.explains(after(failed, failed), third), "it lacks an attempt")
	assert.False(t, soaked{Do: "ok"}.explains(after(), third))
}
