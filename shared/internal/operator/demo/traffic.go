package demo

import (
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
)

var consumers = []string{Standard, FIFO, Kafka}

const (
	// keys is few enough that healthy messages queue behind failing ones.
	keys = 40
	// outage is how long the dependency of the unavailable messages is down.
	outage = 4 * time.Second
)

// kind is one way for a message to behave.
type kind struct {
	name string
	// standard is how many go to the standard queue, and ordered how many to each of the others.
	standard, ordered int
	// body is a format string. Its arguments are the message's name and the time at which the outage ends.
	body string
	// slow kinds cost a timeout for each attempt, so they go first and on keys of their own.
	slow bool
}

var kinds = []kind{
	{name: "healthy", standard: 700, ordered: 200, body: `{"id":%[1]q,"do":"ok"}`},
	{name: "flaky", standard: 30, ordered: 10, body: `{"id":%[1]q,"do":"fail","times":1}`},
	{name: "in an outage", standard: 15, ordered: 5, body: `{"id":%[1]q,"do":"unavailable","until":%[2]q}`},
	{name: "failing", standard: 20, ordered: 5, body: `{"id":%[1]q,"do":"fail"}`},
	{name: "rejected", standard: 10, ordered: 5, body: `{"id":%[1]q,"do":"permanent"}`},
	{name: "malformed", standard: 10, ordered: 5, body: `<order id=%[1]q/>`},
	{name: "panicking", standard: 8, ordered: 2, body: `{"id":%[1]q,"do":"panic"}`},
	{name: "hanging", standard: 1, ordered: 1, body: `{"id":%[1]q,"do":"hang"}`, slow: true},
	{name: "crashing", standard: 1, ordered: 1, body: `{"id":%[1]q,"do":"crash"}`, slow: true},
}

// sent is a message that a source has accepted.
type sent struct {
	kind     string
	consumer string
	// name identifies it in the log, and id in the archive.
	name, id string
}

// sendTraffic sends the slow kinds, and then all the others shuffled together.
func sendTraffic(ctx context.Context, stage *ops.Stage) ([]sent, error) {
	var all []sent
	for _, slow := range []bool{true, false} {
		for _, consumer := range consumers {
			wave, messages := compose(consumer, slow, time.Now().Add(outage))
			receipts, err := stage.Send(ctx, consumer, messages)
			if err != nil {
				return nil, err
			}
			for i, r := range receipts {
				if r.Err != nil {
					return nil, fmt.Errorf("send %s: %w", wave[i].name, r.Err)
				}
				wave[i].id = r.ID
			}
			all = append(all, wave...)
		}
	}
	return all, nil
}

func compose(consumer string, slow bool, outageEnds time.Time) ([]sent, []ops.Outgoing) {
	var picks []kind
	for _, k := range kinds {
		count := k.standard
		if consumer != Standard {
			count = k.ordered
		}
		for i := 0; i < count && k.slow == slow; i++ {
			picks = append(picks, k)
		}
	}
	// Seeded, so that every run has the same traffic.
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(picks), func(i, j int) { picks[i], picks[j] = picks[j], picks[i] })

	wave, messages := make([]sent, len(picks)), make([]ops.Outgoing, len(picks))
	for i, k := range picks {
		name, key := fmt.Sprintf("%s-%d", consumer, i+1), fmt.Sprintf("customer-%d", i%keys)
		if slow {
			name = fmt.Sprintf("%s-slow-%d", consumer, i+1)
			key = name
		}
		wave[i] = sent{kind: k.name, consumer: consumer, name: name}
		messages[i].Body = fmt.Sprintf(k.body, name, outageEnds.UTC().Format(time.RFC3339))
		if consumer != Standard {
			messages[i].Key = key
		}
	}
	return wave, messages
}
