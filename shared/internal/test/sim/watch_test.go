package sim

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/source/registry"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/message"
)

// delivery is what is known of one invocation. Its context carries it.
type delivery struct {
	// subjects names its messages. packs has the same names by the ID of the record that holds them.
	subjects []string
	packs    map[string][]string

	// began and ended are set for an invocation that ran. hooks counts the calls of its hook.
	began, ended time.Duration
	answered     bool
	hooks        atomic.Int64
	// lateLetter is set if it sent a letter after its hook.
	lateLetter atomic.Bool

	mu sync.Mutex
	// started has the subject whose start is recorded, and not yet its end, by record.
	started map[string]string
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

// subjectsOf names the messages in a body, which may be a letter or an envelope.
func (h *History) subjectsOf(body string) (subjects []string) {
	enclosed := strings.Split(body, `"message":{"id":"`)[1:]
	if len(enclosed) == 0 {
		return []string{nameIn(body)}
	}
	for _, text := range enclosed {
		id, rest, _ := strings.Cut(text, `"`)
		name := nameIn(rest) // there is none if the body is in base64, or has spilled
		if subjects = append(subjects, cmp.Or(name, id)); name != "" {
			h.names.Store(id, name)
		}
	}
	return subjects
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
			h.note(event{at: m.Origin.SentAt.Sub(epoch), subjects: h.subjectsOf(m.Body), text: "SQS moved it to the DLQ", dead: true})
		}
	}
	if err != nil {
		messages, err = registry.Messages(payload)
	}
	must(err)
	d := &delivery{began: elapsed(), packs: map[string][]string{}, started: map[string]string{}}
	for _, m := range messages {
		d.packs[m.ID] = h.subjectsOf(m.Body)
		d.subjects = append(d.subjects, d.packs[m.ID]...)
	}
	h.note(event{at: elapsed(), subjects: d.subjects, text: fmt.Sprint("delivered from ", mapping, " ", d.subjects)})
	return context.WithValue(ctx, deliveryKey{}, d)
}

// endDelivery notes the end of the invocation that ctx belongs to.
func (h *History) endDelivery(ctx context.Context, answered, ofConsumer bool) {
	d := deliveryOf(ctx)
	if d.ended, d.answered = elapsed(), answered; !answered {
		h.note(event{at: d.ended, subjects: d.subjects, text: "the invocation failed", disturbs: true})
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if ofConsumer {
		h.invocations = append(h.invocations, d)
	}
}

// watch notes the letters, and the starts and ends of runs, that a call stores.
func (h *History) watch(call memstack.Call, fault fakesqs.Fault) {
	d := deliveryOf(call.Context)
	for _, e := range call.Entries {
		stored := !fault.Fail && !fault.Throttle && !slices.Contains(fault.FailEntries, e.ID)
		if stored && call.Action == "SendMessageBatch" && strings.Contains(call.Queue, consumerDLQ) {
			h.note(event{at: elapsed(), subjects: h.subjectsOf(e.Body), text: "its letter is in the DLQ", dead: true})
			d.lateLetter.Store(d.hooks.Load() > 0)
		}
		if !stored || fault.LoseReply {
			h.watchOnce(call)
		}
		if stored && call.Service == memstack.Ledger && (call.Action == "Put" || call.Action == "Advance") {
			h.watchChange(e)
		}
		_, id, isDelivery := strings.Cut(strings.TrimSuffix(e.ID, " -"), "#delivery#")
		if call.Action != "Put" || !isDelivery || d.packs[id] == nil {
			continue
		}
		var row ledger.Delivery
		must(json.Unmarshal([]byte(e.Body), &row))
		d.mu.Lock()
		switch subject, open := d.started[id]; {
		case stored && row.Started != nil:
			d.started[id] = d.packs[id][row.Finished]
		case stored:
			delete(d.started, id)
		case open:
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
	h.note(event{at: elapsed(), subjects: slices.Sorted(maps.Values(d.started)), text: "killed with its start recorded", kill: true})
}
