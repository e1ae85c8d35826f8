package sim

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/source/registry"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/message"
)

// delivery is what is known of one invocation. Its context carries it.
type delivery struct {
	// subjects and ids have the name and the ID of each of its messages, in the same order.
	subjects, ids []string

	mu sync.Mutex
	// started has the subjects whose start is recorded, and not yet their end.
	started map[string]bool
}

// consumerDLQ is part of the name of the DLQ of the consumer under test.
const consumerDLQ = "-" + consumerName + "-dlq"

type deliveryKey struct{}

// deliveryOf returns the delivery in ctx, or an empty one for an operator's context.
func deliveryOf(ctx context.Context) *delivery {
	if d, ok := ctx.Value(deliveryKey{}).(*delivery); ok {
		return d
	}
	return &delivery{}
}

var enclosedID = regexp.MustCompile(`"message":\{"id":"([^"]+)"`)

// subjectOf names the message in a body, which may be a letter or an envelope.
func (h *History) subjectOf(body string) string {
	name, enclosed := nameIn(body), enclosedID.FindStringSubmatch(body)
	switch {
	case enclosed == nil:
	case name == "": // its body is in base64, or has spilled
		return enclosed[1]
	default:
		h.names.Store(enclosed[1], name)
	}
	return name
}

// deliver notes a delivery, and returns a context that knows it.
func (h *History) deliver(ctx context.Context, mapping string, payload []byte) context.Context {
	var messages []message.Message
	records, err := sqsio.ParseEvent(payload)
	for i := range records {
		m := records[i].Message()
		messages = append(messages, m)
		// No call shows a redrive, but a FIFO DLQ stamps the message with the time of the move.
		if _, redriven := records[i].Redriven(); redriven && strings.Contains(mapping, consumerDLQ) {
			h.note(event{at: m.Origin.SentAt.Sub(epoch), subjects: []string{h.subjectOf(m.Body)}, text: "SQS moved it to the DLQ", dead: true})
		}
	}
	if err != nil {
		messages, err = registry.Messages(payload)
	}
	must(err)
	d := &delivery{started: map[string]bool{}}
	for _, m := range messages {
		d.subjects, d.ids = append(d.subjects, h.subjectOf(m.Body)), append(d.ids, m.ID)
	}
	h.note(event{at: elapsed(), subjects: d.subjects, text: fmt.Sprint("delivered from ", mapping, " ", d.subjects)})
	return context.WithValue(ctx, deliveryKey{}, d)
}

// watch notes the letters, and the starts and ends of runs, that a call stores.
func (h *History) watch(call memstack.Call, fault fakesqs.Fault) {
	d := deliveryOf(call.Context)
	for _, e := range call.Entries {
		stored := !fault.Fail && !fault.Throttle && !slices.Contains(fault.FailEntries, e.ID)
		if stored && call.Action == "SendMessageBatch" && strings.Contains(call.Queue, consumerDLQ) {
			h.note(event{at: elapsed(), subjects: []string{h.subjectOf(e.Body)}, text: "its letter is in the DLQ", dead: true})
		}
		i := slices.IndexFunc(d.ids, func(id string) bool { return strings.Contains(e.ID, "#delivery#"+id) })
		if call.Action != "Put" || i < 0 {
			continue
		}
		d.mu.Lock()
		switch subject := d.subjects[i]; {
		case stored && strings.Contains(e.Body, `"started":`):
			d.started[subject] = true
		case stored:
			delete(d.started, subject)
		case d.started[subject]:
			h.note(event{at: elapsed(), subjects: []string{subject}, text: "the end of its run is not recorded", kill: true})
		}
		d.mu.Unlock()
	}
}

// noteKill records that the simulation killed a process, for each message that it had started.
func (h *History) noteKill(ctx context.Context) {
	d := deliveryOf(ctx)
	d.mu.Lock()
	defer d.mu.Unlock()
	h.note(event{at: elapsed(), subjects: slices.Sorted(maps.Keys(d.started)), text: "killed with its start recorded", kill: true})
}
