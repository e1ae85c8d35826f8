package demo

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

// The consumers that the demo sends to. All run the drill function.
const (
	Standard = "drill"
	FIFO     = "drill-fifo"
	Kafka    = "drill-kafka"
	Kinesis  = "drill-kinesis"
)

var consumers = []string{Standard, FIFO, Kafka, Kinesis}

const (
	// keys is the number of distinct keys. It is small, so that healthy messages queue behind failing ones.
	keys = 40
	// outage is how long a dependency is down. Without the brake, a message would run out of attempts in less time.
	outage = 5 * time.Second
)

// wave is a set of messages that are sent together. In every wave but mainWave, each message has a unique key.
type wave string

const (
	// outageWave's messages need a dependency that is unreachable, so they are held.
	outageWave wave = "outage"
	// slowWave is sent early, because each attempt at one of its messages takes a whole timeout.
	slowWave wave = "slow"
	mainWave wave = "main"
)

// kind is one way for a message to behave.
type kind struct {
	name string
	// These are message counts: the first for the standard queue, and the second for each ordered consumer.
	standard, ordered int
	// body is a format string. Its arguments are the message's name and the time at which the outage ends.
	body string
	// wave is empty for mainWave.
	wave wave
}

var kinds = []kind{
	{name: "healthy", standard: 700, ordered: 200, body: `{"id":%[1]q,"do":"ok"}`},
	{name: "flaky", standard: 30, ordered: 10, body: `{"id":%[1]q,"do":"fail","times":1}`},
	{name: "in an outage", standard: 40, ordered: 10, body: `{"id":%[1]q,"do":"unreachable","until":%[2]q}`, wave: outageWave},
	{name: "failing", standard: 20, ordered: 5, body: `{"id":%[1]q,"do":"fail"}`},
	{name: "rejected", standard: 10, ordered: 5, body: `{"id":%[1]q,"do":"permanent"}`},
	{name: "malformed", standard: 10, ordered: 5, body: `<order id=%[1]q/>`},
	{name: "panicking", standard: 8, ordered: 2, body: `{"id":%[1]q,"do":"panic"}`},
	{name: "hanging", standard: 1, ordered: 1, body: `{"id":%[1]q,"do":"hang"}`, wave: slowWave},
	{name: "crashing", standard: 1, ordered: 1, body: `{"id":%[1]q,"do":"crash"}`, wave: slowWave},
}

// sent is a message that a source has accepted.
type sent struct {
	kind     string
	consumer string
	// The name field identifies the message in the log, and the id field identifies it in the archive.
	name, id string
}

// send sends a wave to every consumer.
func (r *run) send(ctx context.Context, w wave) error {
	for _, consumer := range consumers {
		all, messages := compose(consumer, w, time.Now().Add(outage))
		receipts, err := r.stage.Send(ctx, consumer, messages)
		if err != nil {
			return err
		}
		for i, receipt := range receipts {
			if receipt.Err != nil {
				return fmt.Errorf("send %s: %w", all[i].name, receipt.Err)
			}
			all[i].id = receipt.ID
		}
		r.messages = append(r.messages, all...)
	}
	return nil
}

func compose(consumer string, w wave, outageEnds time.Time) ([]sent, []ops.Outgoing) {
	var picks []kind
	for _, k := range kinds {
		count := k.standard
		if consumer != Standard {
			count = k.ordered
		}
		for i := 0; i < count && cmp.Or(k.wave, mainWave) == w; i++ {
			picks = append(picks, k)
		}
	}
	// Seeded, so that every run has the same traffic.
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(picks), func(i, j int) { picks[i], picks[j] = picks[j], picks[i] })

	all, messages := make([]sent, len(picks)), make([]ops.Outgoing, len(picks))
	for i, k := range picks {
		name, key := fmt.Sprintf("%s-%d", consumer, i+1), fmt.Sprintf("customer-%d", i%keys)
		if w != mainWave {
			name = fmt.Sprintf("%s-%s-%d", consumer, w, i+1)
			key = name
		}
		all[i] = sent{kind: k.name, consumer: consumer, name: name}
		messages[i].Body = fmt.Sprintf(k.body, name, outageEnds.UTC().Format(time.RFC3339Nano))
		if consumer != Standard {
			messages[i].Key = key
		}
	}
	return all, messages
}
