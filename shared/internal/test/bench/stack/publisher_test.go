package stack

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	snstypes "github.com/aws/aws-sdk-go-v2/service/sns/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/test/bench/measure"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/publisher"
	"github.com/siding-dlq/siding/shared/publisher/kafka"
	"github.com/siding-dlq/siding/shared/settings"
)

// withPausedStage runs this repository's stage local, with the consumers that are sent to paused. It is
// a process of its own, so that this one's CPU is only the sender's.
func withPausedStage(b *testing.B, siding string, latency time.Duration, use func(endpoint string, targets settings.Targets)) {
	cmd := exec.Command(siding, "local", "--listen", "127.0.0.1:0", "--latency", latency.String()) //nolint:noctx // Serve stops it, and lets it stop its children
	cmd.Dir = testtool.Root(b)
	measure.Serve(b, cmd, func(endpoint string) {
		stage, err := ops.Open(b.Context(), ops.Target{Stage: ops.LocalStage, Endpoint: endpoint})
		require.NoError(b, err)
		for _, consumer := range []string{"drill", "drill-fifo", "drill-kafka", "drill-priority"} {
			_, err := stage.SetPaused(b.Context(), consumer, true, "")
			require.NoError(b, err)
		}
		use(endpoint, stage.Targets)
	})
}

// inProcess is a step that calls send so many times. Its cost is that of one call.
func inProcess(b *testing.B, name string, times int, send func()) measure.Step {
	return measure.Step{Name: name, Run: func() measure.Cost {
		began, cpu := time.Now(), ownCPU(b)
		for range times {
			send()
		}
		return measure.Cost{Wall: time.Since(began) / time.Duration(times), CPU: (ownCPU(b) - cpu) / time.Duration(times)}
	}}
}

type delayedClient struct {
	aws.HTTPClient
	*measure.Network
}

func (c delayedClient) Do(r *http.Request) (*http.Response, error) {
	c.Call()
	return c.HTTPClient.Do(r)
}

// BenchmarkPublisher sends the same messages with the publisher and with a plain client. Kafka's
// requests are neither counted nor delayed.
func BenchmarkPublisher(b *testing.B) {
	withPausedStage(b, measure.CLI(b), 0, func(endpoint string, targets settings.Targets) {
		network, cfg := new(measure.Network), local.Config(endpoint, local.Region)
		cfg.HTTPClient = delayedClient{awshttp.NewBuildableClient(), network}
		p := publisher.New(cfg, targets, kafka.Driver)
		defer p.Close()
		for _, c := range []struct {
			to                           string
			messages, bytes, keys, times int
		}{
			{"drill", 1, 100, 0, 50}, {"drill", 1, 900_000, 0, 10}, {"drill", 20, 900_000, 0, 1}, {"drill", 1000, 100, 0, 1}, {"drill", 10_000, 100, 0, 1},
			{"drill-fifo", 1000, 100, 1000, 1}, {"drill-fifo", 10_000, 100, 1000, 1}, {"drill-fifo", 200, 100, 1, 1},
			{"drills", 1, 100, 0, 50}, {"drills", 1000, 100, 0, 1}, {"drills", 10_000, 100, 0, 1},
			{"drill-kafka", 1, 100, 1, 50}, {"drill-kafka", 20, 900_000, 20, 10}, {"drill-kafka", 10_000, 100, 1, 10}, {"drill-kafka", 10_000, 100, 1000, 10}, {"drill-kafka", 100_000, 100, 1000, 3},
		} {
			b.Run(fmt.Sprintf("%s,messages=%d,bytes=%d,keys=%d", c.to, c.messages, c.bytes, c.keys), func(b *testing.B) {
				messages := slices.Repeat([]publisher.Message{{Body: strings.Repeat("x", c.bytes)}}, c.messages)
				for i := 0; i < len(messages) && c.keys > 0; i++ {
					messages[i].Key = fmt.Sprint("key-", i%c.keys)
				}
				ours := func() {
					results, err := p.PublishBatch(b.Context(), c.to, messages)
					for _, r := range results {
						err = cmp.Or(err, r.Err)
					}
					require.NoError(b, err)
				}
				plain := plainSender(b, cfg, targets.ByName[c.to], messages)
				ours() // both connect first
				plain()
				network.Time(b, inProcess(b, "", c.times, ours), inProcess(b, "plain-", c.times, plain))
			})
		}
	})
}

// plainSender sends messages as a short program would: to AWS in full batches, one after another, and
// to Kafka with franz-go's defaults and one flush. ProduceSync would flatter the publisher, as it often
// waits 10 ms for more records before it sends a partition's last batch.
func plainSender(b *testing.B, cfg aws.Config, to settings.Target, messages []publisher.Message) func() {
	if to.Kafka != nil {
		client, err := kgo.NewClient(kgo.SeedBrokers(to.Kafka.Brokers...), kgo.DefaultProduceTopic(to.Kafka.Topic))
		require.NoError(b, err)
		b.Cleanup(client.Close)
		return func() {
			var answers kgo.FirstErrPromise
			for _, m := range messages {
				client.Produce(b.Context(), kgo.KeyStringRecord(m.Key, m.Body), answers.Promise())
			}
			require.NoError(b, client.Flush(b.Context()))
			require.NoError(b, answers.Err())
		}
	}
	queues, topics := sqs.NewFromConfig(cfg), sns.NewFromConfig(cfg)
	toQueue := func(batch []publisher.Message) (int, error) {
		in := &sqs.SendMessageBatchInput{QueueUrl: &to.QueueURL}
		for i, m := range batch {
			e := sqstypes.SendMessageBatchRequestEntry{Id: new(strconv.Itoa(i)), MessageBody: &m.Body}
			if m.Key != "" {
				e.MessageGroupId, e.MessageDeduplicationId = &m.Key, new(rand.Text())
			}
			in.Entries = append(in.Entries, e)
		}
		out, err := queues.SendMessageBatch(b.Context(), in)
		return len(cmp.Or(out, &sqs.SendMessageBatchOutput{}).Successful), err
	}
	toTopic := func(batch []publisher.Message) (int, error) {
		in := &sns.PublishBatchInput{TopicArn: &to.TopicARN}
		for i, m := range batch {
			in.PublishBatchRequestEntries = append(in.PublishBatchRequestEntries, snstypes.PublishBatchRequestEntry{Id: new(strconv.Itoa(i)), Message: &m.Body})
		}
		out, err := topics.PublishBatch(b.Context(), in)
		return len(cmp.Or(out, &sns.PublishBatchOutput{}).Successful), err
	}
	send := toQueue
	if to.TopicARN != "" {
		send = toTopic
	}
	return func() {
		for batch := range slices.Chunk(messages, min(10, publisher.MaxQueueBytes/len(messages[0].Body))) {
			sent, err := send(batch)
			require.NoError(b, err)
			require.Len(b, batch, sent)
		}
	}
}

// BenchmarkPublishAPI posts to the real publish function, beside the SDK's own call to the queue.
// A latency applies to the post and to the function's call.
func BenchmarkPublishAPI(b *testing.B) {
	const times = 20
	siding := measure.CLI(b)
	for _, latency := range []time.Duration{0, measure.Latency} {
		b.Run("latency="+latency.String(), func(b *testing.B) {
			withPausedStage(b, siding, latency, func(endpoint string, targets settings.Targets) {
				for _, bytes := range []int{100, 900_000} {
					b.Run(fmt.Sprint("bytes=", bytes), func(b *testing.B) {
						const item = `{"sku":"sku-17","quantity":1,"cents":4999,"n":0},`
						body := "[" + strings.Repeat(item, bytes/len(item)) + "0]"
						text, err := json.Marshal(body)
						require.NoError(b, err)
						steps := []measure.Step{
							inProcess(b, "json-", times, func() { post(b, endpoint, body) }),
							inProcess(b, "text-", times, func() { post(b, endpoint, string(text)) }),
							inProcess(b, "plain-", times, plainSender(b, local.Config(endpoint, local.Region), targets.ByName["drill"], []publisher.Message{{Body: body}})),
						}
						post(b, endpoint, body) // a cold start
						totals := make([]measure.Cost, len(steps))
						for b.Loop() {
							for i, step := range steps {
								totals[i].Add(step.Run())
							}
						}
						b.ReportMetric(0, "ns/op")
						for i, step := range steps {
							b.ReportMetric(1000*totals[i].Wall.Seconds()/float64(b.N), step.Name+"ms")
						}
					})
				}
			})
		})
	}
}

func post(b *testing.B, endpoint, message string) {
	request, err := http.NewRequestWithContext(b.Context(), http.MethodPost, endpoint+"/api/message/send", strings.NewReader(`{"message":`+message+`}`))
	require.NoError(b, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(b, err)
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body) // it only explains a wrong status
	require.Equal(b, http.StatusOK, response.StatusCode, "%s", answer)
}
