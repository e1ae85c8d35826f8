package sim

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
)

func TestEachCheckerCatchesABrokenEngine(t *testing.T) {
	for _, c := range []struct {
		guarantee, engine string
		breakage          Breakage
	}{
		{"Accounted", "acknowledges what it has not stored", Breakage{Function: acknowledgeAll}},
		{"Isolated", "passes an error on to a neighbour", Breakage{Handler: shareErrors}},
		{"Ordered", "skips the key hold", Breakage{Table: func(t ledger.Table) ledger.Table { return holdless{t} }}},
		{"Fair", "charges for an outage", Breakage{Handler: chargeOutages}},
		{"Fair", "has no brake", Breakage{Plan: func(c *plan.Consumer) { c.Handling.Retry.Brake = 0 }}},
		{"Faithful", "changes the case of a header", Breakage{Function: rewrite("tenant", "Tenant")}},
		{"Drains", "never releases a key", Breakage{Table: func(t ledger.Table) ledger.Table { return possessive{t} }}},
		{"Timely", "ignores a delay", Breakage{Function: rewrite(message.AttributeNotBefore, "ignored")}},
		{"Once", "forgets each key", Breakage{Table: editOnceRows(nil)}},
		{"Once", "frees the key of a run that died", Breakage{Table: editOnceRows(strings.NewReplacer(`{"version":`, `{"state":"free","version":`))}},
		{"Once", "takes a failure for a success", Breakage{Table: editOnceRows(strings.NewReplacer(`"free"`, `"done"`))}},
		{"Strict", "does not block a key", Breakage{Plan: func(c *plan.Consumer) { c.Handling.StrictOrder = false }}},
		{"Strict", "blocks other keys too", Breakage{Table: func(t ledger.Table) ledger.Table { return &sharedBlock{Table: t} }}},
		{"Drains", "ignores a request to release a key", Breakage{Function: rewrite(`\"release\":\"`, `\"release\":\"not-`)}},
	} {
		t.Run(c.guarantee+" "+c.engine, func(t *testing.T) {
			for seed := range uint64(120) {
				if s := ScenarioOf(seed); (c.guarantee == "Once" && !s.Once) || (c.guarantee == "Strict" && !s.Strict) {
					continue
				}
				if slices.ContainsFunc(simulate(t, seed, c.breakage).Violations(), func(v Violation) bool { return v.Guarantee == c.guarantee }) {
					return
				}
			}
			t.Error("no seed caught it")
		})
	}
}

// A redriven message blocks its key until SQS moves it, which is long after it was sent.
func TestOrderedCatchesARunAheadOfARedrive(t *testing.T) {
	original := func(r *Run) bool { return r.Replay == 0 }
	for seed := range uint64(200) {
		if s := ScenarioOf(seed); !s.Source.Ordered || s.Faults.BrokenDeploy.To == 0 {
			continue
		}
		h := simulate(t, seed, Breakage{})
		for _, first := range h.Traces {
			if first.Message.Key == "" || len(first.Letters) == 0 || first.Letters[0].Reason != letter.Redriven || slices.ContainsFunc(first.Runs, original) {
				continue
			}
			require.Empty(t, h.Violations())
			early := first.SentAt + time.Minute
			follower := &Trace{Script: first.Script, Runs: []*Run{{Began: early, Ended: early, Act: Succeed}}}
			h.Traces = []*Trace{first, follower}
			h.Statuses = nil
			require.True(t, slices.ContainsFunc(h.Violations(), func(v Violation) bool { return v.Guarantee == "Ordered" }), "seed %d: %s", seed, first.Timeline())
			return
		}
	}
	t.Fatal("no seed redrives a message that has a key")
}

func acknowledgeAll(f memstack.Function) memstack.Function {
	return func(ctx context.Context, payload []byte) ([]byte, error) {
		_, _ = f(ctx, payload)
		return []byte(`{"batchItemFailures":[]}`), nil
	}
}

func rewrite(old, with string) func(memstack.Function) memstack.Function {
	return func(f memstack.Function) memstack.Function {
		return func(ctx context.Context, payload []byte) ([]byte, error) {
			return f(ctx, bytes.ReplaceAll(payload, []byte(old), []byte(with)))
		}
	}
}

// shareErrors fails whatever a process runs after its first error.
func shareErrors(h engine.Handler) engine.Handler {
	var spoilt sync.Map
	return func(ctx context.Context, call engine.Call) error {
		if _, ok := spoilt.Load(memstack.ProcessOf(ctx)); ok {
			return consumer.Permanent(errors.New("the batch failed"))
		}
		err := h(ctx, call)
		if err != nil {
			spoilt.Store(memstack.ProcessOf(ctx), true)
		}
		return err
	}
}

func chargeOutages(h engine.Handler) engine.Handler {
	return func(ctx context.Context, call engine.Call) error {
		err := h(ctx, call)
		if outcome, ok := errors.AsType[*engine.OutcomeError](err); ok && outcome.Outcome == letter.OutcomeUnavailable {
			return outcome.Err
		}
		return err
	}
}

type lockless struct{ ledger.Table }

func (t lockless) List(ctx context.Context, partition string, limit int) ([]ledger.Row, error) {
	if strings.Contains(partition, ledger.KeyLocksInfix) {
		return nil, nil
	}
	return t.Table.List(ctx, partition, limit)
}

type possessive struct{ ledger.Table }

func (possessive) Release(context.Context, ledger.Key, int64) error { return nil }

// editOnceRows changes the rows that Once writes. With a nil replacer it drops them.
func editOnceRows(r *strings.Replacer) func(ledger.Table) ledger.Table {
	return func(t ledger.Table) ledger.Table { return onceEditor{t, r} }
}

type onceEditor struct {
	ledger.Table
	replacer *strings.Replacer
}

func (t onceEditor) Advance(ctx context.Context, row ledger.Row) error {
	if strings.Contains(row.Partition, "#once#") {
		if t.replacer == nil {
			return nil
		}
		row.Data = t.replacer.Replace(row.Data)
	}
	return t.Table.Advance(ctx, row)
}

// sharedBlock gives a key that has no block the first one that was written.
type sharedBlock struct {
	ledger.Table
	first atomic.Pointer[ledger.Row]
}

func (t *sharedBlock) Advance(ctx context.Context, row ledger.Row) error {
	if strings.Contains(row.Partition, "#blocks") {
		t.first.CompareAndSwap(nil, &row)
	}
	return t.Table.Advance(ctx, row)
}

func (t *sharedBlock) Get(ctx context.Context, keys []ledger.Key) (map[ledger.Key]ledger.Row, error) {
	rows, err := t.Table.Get(ctx, keys)
	for _, key := range keys {
		if first := t.first.Load(); err == nil && first != nil && strings.Contains(key.Partition, "#blocks") && rows[key].Data == "" {
			rows[key] = ledger.Row{Key: key, Data: first.Data}
		}
	}
	return rows, err
}
