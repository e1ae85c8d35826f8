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

// Breakage breaks the engine on purpose, to show that a checker notices. Each field that is set wraps
// or changes the real thing. The zero value changes nothing.
type Breakage struct {
	Function func(memstack.Function) memstack.Function
	Handler  func(engine.Handler) engine.Handler
	Table    func(ledger.Table) ledger.Table
	// Plan changes the plan of each consumer.
	Plan func(*plan.Consumer)
}

// wrapped applies one field of a Breakage, if it is set.
func wrapped[T any](wrap func(T) T, whole T) T {
	if wrap == nil {
		return whole
	}
	return wrap(whole)
}

func TestEachCheckerCatchesABrokenEngine(t *testing.T) {
	noBrake := Breakage{Plan: func(c *plan.Consumer) { c.Handling.Retry.Brake = 0 }}
	for _, c := range []struct {
		guarantee, engine string
		breakage          Breakage
		// needs are the traits of the seeds to try.
		needs []Trait
	}{
		{"Accounted", "acknowledges what it has not stored", Breakage{Function: acknowledgeAll}, nil},
		{"Isolated", "passes an error on to a neighbour", Breakage{Handler: shareErrors}, nil},
		{"Ordered", "skips the key lock", Breakage{Table: func(t ledger.Table) ledger.Table { return lockless{t} }}, []Trait{"kafka"}},
		{"Fair", "charges for Unavailable", Breakage{Handler: chargeOutages}, []Trait{Trait(Unavailable)}},
		{"Fair", "charges for a call that was not served", noBrake, []Trait{Trait(NotServed), totalOutage}},
		{"Fair", "charges when nothing succeeds", noBrake, []Trait{Trait(Down), totalOutage, steady}},
		{"Faithful", "changes the case of a header", Breakage{Function: rewrite("tenant", "Tenant")}, nil},
		{"Drains", "never releases a key", Breakage{Table: func(t ledger.Table) ledger.Table { return possessive{t} }}, []Trait{"kafka"}},
		{"Drains", "makes a message wait 59 minutes", Breakage{Handler: stall}, nil},
		{"Timely", "ignores a delay", Breakage{Function: rewrite(message.AttributeNotBefore, "ignored")}, []Trait{"delays"}},
		{"Timely", "ignores the time to live", Breakage{Plan: func(c *plan.Consumer) { c.Handling.TTL = 0 }}, []Trait{ttl}},
		{"Once", "forgets each key", Breakage{Table: editOnceRows(nil)}, []Trait{onceWhole}},
		{"Once", "forgets each step", Breakage{Table: editOnceRows(nil)}, []Trait{onceStep, crash}},
		{"Once", "frees the key of a run that died", Breakage{Table: editOnceRows(strings.NewReplacer(`{"version":`, `{"state":"free","version":`))}, []Trait{onceWhole, kills}},
		{"Once", "takes a failure for a success", Breakage{Table: editOnceRows(strings.NewReplacer(`"free"`, `"done"`))}, []Trait{onceWhole}},
		{"Rate", "ignores the rate", Breakage{Plan: func(c *plan.Consumer) { c.Handling.Rate.Runs = 0 }}, []Trait{rateLimit}},
		{"Rate", "gives each process the whole rate", Breakage{Table: func(t ledger.Table) ledger.Table { return generous{t} }}, []Trait{rateLimit}},
		{"Logged", "writes no change log", Breakage{Table: func(t ledger.Table) ledger.Table { return logless{t} }}, nil},
		{"Hook", "runs the hook twice", Breakage{Function: invokeTwice}, []Trait{hook}},
		{"Strict", "does not block a key", Breakage{Plan: func(c *plan.Consumer) { c.Handling.StrictOrder = false }}, []Trait{strictOrder}},
		{"Strict", "blocks other keys too", Breakage{Table: func(t ledger.Table) ledger.Table { return &sharedBlock{Table: t} }}, []Trait{strictOrder}},
		{"Drains", "ignores a request to release a key", Breakage{Function: rewrite(`\"release\":\"`, `\"release\":\"not-`)}, []Trait{strictOrder}},
	} {
		t.Run(c.guarantee+" "+c.engine, func(t *testing.T) {
			caught := func(seed uint64, b Breakage) bool {
				return slices.ContainsFunc(simulate(t, seed, b).Violations(), func(v Violation) bool { return v.Guarantee == c.guarantee })
			}
			for seed := range seedsWith(120, c.needs...) {
				if caught(seed, c.breakage) && !caught(seed, Breakage{}) {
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
	for seed := range seedsWith(50, "fifo", brokenDeploy) {
		h := simulate(t, seed, Breakage{})
		for _, first := range h.Traces {
			if first.Message.Key == "" || len(first.Letters) == 0 || first.Letters[0].Reason != letter.Redriven || slices.ContainsFunc(first.Runs, original) {
				continue
			}
			require.True(t, judge(t, h, true))
			early := first.SentAt + time.Minute
			follower := &Trace{Script: first.Script, Runs: []*Run{{Began: early, Ended: early, Act: Succeed}}}
			h.Traces = []*Trace{first, follower}
			h.Statuses = nil
			require.True(t, slices.ContainsFunc(h.Violations(), func(v Violation) bool { return v.Guarantee == "Ordered" }), "seed %d: %s", seed, h.Timeline(first))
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

func invokeTwice(f memstack.Function) memstack.Function {
	return func(ctx context.Context, payload []byte) ([]byte, error) {
		_, _ = f(ctx, payload)
		return f(ctx, payload)
	}
}

// stall makes each failed message wait far longer than its backoff.
func stall(h engine.Handler) engine.Handler {
	return func(ctx context.Context, call engine.Call) error {
		err := h(ctx, call)
		if _, hasOutcome := errors.AsType[*engine.OutcomeError](err); err != nil && !hasOutcome {
			return consumer.RetryAfter(59*time.Minute, err)
		}
		return err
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

type logless struct{ ledger.Table }

func (t logless) Put(ctx context.Context, rows []ledger.Row) error {
	return t.Table.Put(ctx, slices.DeleteFunc(slices.Clone(rows), func(r ledger.Row) bool { return strings.Contains(r.Partition, changesInfix) }))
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
