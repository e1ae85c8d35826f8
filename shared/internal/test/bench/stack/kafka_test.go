package stack

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	kafkaRecords = 3000
	kafkaBatch   = 100
	kafkaKeys    = 500
)

// kafkaRun is how one run differs from an ordered drill consumer with nothing failing.
type kafkaRun struct {
	handler           string
	unordered, poison bool
	// holdRetries keeps the retries off this machine's cores, as Lambda would.
	holdRetries bool
}

func BenchmarkKafkaHealthyBesideFailing(b *testing.B) {
	// Once, as its time is all sleep.
	inline, _ := timeKafka(b, kafkaRun{handler: "./shared/internal/test/bench/stack/testdata/inline", poison: true})
	var clean, mixed, held, unordered, reads []float64
	record := func(into *[]float64, r kafkaRun) (ledgerCalls float64) {
		seconds, ledgerCalls := timeKafka(b, r)
		*into = append(*into, seconds)
		return ledgerCalls
	}
	for b.Loop() {
		reads = append(reads, record(&clean, kafkaRun{}))
		record(&mixed, kafkaRun{poison: true})
		record(&held, kafkaRun{poison: true, holdRetries: true})
		record(&unordered, kafkaRun{unordered: true})
	}
	batches := float64(sized(kafkaRecords) / kafkaBatch)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(clean), "none-failing-s")
	b.ReportMetric(median(mixed), "tenth-failing-s")
	b.ReportMetric(median(mixed)/median(clean), "ratio")
	b.ReportMetric(median(held)/median(clean), "ratio-retries-held")
	b.ReportMetric(inline, "inline-retry-s")
	b.ReportMetric(inline/median(mixed), "times-sooner-than-inline")
	b.ReportMetric(median(reads)/batches, "ledger-calls/batch")
	b.ReportMetric((median(clean)-median(unordered))*1000/batches, "ledger-ms/batch")
}

// timeKafka returns the seconds from opening a backlog on three partitions to the
// run of its last healthy record, and the calls made to the ledger meanwhile.
func timeKafka(b *testing.B, r kafkaRun) (seconds, ledgerCalls float64) {
	s := start(b, fmt.Sprintf(`handler: %s, batch_size: %d, kafka: {topic: bench, brokers: ["localhost:9092"], auth: none, start: earliest, ordered: %t}`,
		cmp.Or(r.handler, "./functions/drill"), kafkaBatch, !r.unordered))
	defer s.close()
	s.holdRetries = r.holdRetries
	producer, err := kgo.NewClient(kgo.SeedBrokers(s.KafkaBrokers()...), kgo.DefaultProduceTopic(s.consumer.Kafka.Topic))
	require.NoError(b, err)
	defer producer.Close()
	run := func(name string, n int, poison bool) float64 {
		bodies, healthy := drills(name, n, 10, poison)
		records := make([]*kgo.Record, n)
		for i, body := range bodies {
			records[i] = kgo.KeyStringRecord(keyOf(i, poison), body)
		}
		return s.drain(healthy, func() {
			require.NoError(b, producer.ProduceSync(b.Context(), records...).FirstErr())
		})
	}
	run("warm-up", 2*kafkaBatch, false)
	before := len(s.Calls())
	seconds = run("m", sized(kafkaRecords), r.poison)
	for _, call := range s.Calls()[before:] {
		if call.Service == "dynamodb" {
			ledgerCalls++
		}
	}
	return seconds, ledgerCalls
}
