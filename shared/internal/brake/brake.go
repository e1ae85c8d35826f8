// Package brake tracks a consumer's failures across its processes. retry.Policy.HeldUntil uses that
// information to decide how long a message is held. docs/on-call/outages.md has the rule.
//
// All processes share one ledger row. A process reads the row only when it sees a failure or a held message.
package brake

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	// A cause is still failing if its last failure is more recent than stillFailing. A message that is held for such a cause runs
	// only at random, with one of the probabilities below, or by using a spare run.
	stillFailing                         = 2 * time.Second
	chanceToRun, chanceIfNothingSucceeds = 1.0 / 20, 1.0 / 100
	// Each time a held message succeeds, its process gains spareRuns spare runs, up to maxSpareRuns.
	spareRuns, maxSpareRuns = 2, 100
	// When nothing succeeds, the brake tests one key: it lets that key's messages spend their attempts, in case
	// they are simply bad messages. The test starts after testAfter, or after testLoneAfter if no other message is
	// known to wait on the key. If the tested key is idle for testIdle, another key is picked.
	testAfter, testLoneAfter, testIdle = 2 * time.Minute, 3 * time.Minute, 30 * time.Second
	maxTestLetters                     = 10
	maxCauseBytes                      = 160
)

// Message is a message whose latest run failed.
type Message struct {
	// Key is empty if the message is unordered.
	ID, Key, Cause string
	Kind           retry.Kind
	// FirstFailed is the start of its first run. FailedAt is the end of a run that has just failed.
	FirstFailed, FailedAt time.Time
	// IsFirst is set if the latest run was the message's first, and it is not a replay. IsLast is set if
	// the run was its last attempt.
	IsFirst, IsLast bool
	// HeldFor is the cause for which it was held before the latest run, if any.
	HeldFor string
	// IsFollowed is set if another message is known to wait behind it.
	IsFollowed bool
	// Call is the number of the batch handler's call that the message would join, or zero.
	Call int
}

// Brake is one process's view of the row. It serves one invocation at a time.
type Brake struct {
	busy     chan struct{}
	consumer settings.Consumer
	sharedRow
	// floor is later than every success and outage start that the process knew of when the invocation began. This invocation's
	// results are never dated before floor, so they count as newer even if the processes' clocks disagree.
	floor time.Time
	// metAt is when the process last saw a failure or a held message. The process's next success clears metAt.
	metAt time.Time
	spare int
	// round counts the calls of Observe. tried maps each cause to the round in which this invocation first tried it.
	round int
	tried map[string]int
	// answers has the answer for each cause in the latest call of a batch handler.
	answers map[string]Answer
	call    int
}

// New returns a brake that knows of no failure.
func New(s settings.Consumer, l ledger.Ledger, now func() time.Time, random func() float64) *Brake {
	return &Brake{consumer: s, busy: make(chan struct{}, 1), tried: map[string]int{}, answers: map[string]Answer{}, sharedRow: sharedRow{ledger: l, now: now, random: random, row: ledger.Brake{}.Clone()}}
}

// Begin is called at the start of each invocation.
func (b *Brake) Begin() {
	clear(b.tried)
	b.call = 0
	b.floor = retry.Later(b.floor, retry.Later(b.row.LastSuccess, b.row.FailingSince)).Add(time.Nanosecond)
}

// Answer is what a held message does when it comes back.
type Answer int

// The answers.
const (
	Run      Answer = iota
	Wait            // its cause is still failing, so it waits again without a run
	AskAgain        // another message in the batch is testing its cause, so ask again after the next Observe
)

// Admit decides whether a held message runs. Admit, Recovered and Note may be called concurrently.
func (b *Brake) Admit(ctx context.Context, m Message, h retry.History) (retry.Outage, Answer) {
	defer b.lock()()
	b.refresh(ctx, maxAge)
	b.metAt = b.now()
	b.offerForTest(ctx, m)
	outage := b.outageOf(m)
	if !b.consumer.Handling.Retry.HeldUntil(h, m.Kind, outage).After(b.now()) {
		return outage, Run // it is no longer held
	}
	// Messages in one call that share a cause get the same answer. Otherwise a few of them would run in every call.
	if m.Call == 0 || m.Call != b.call {
		b.call = m.Call
		clear(b.answers)
	}
	c := b.row.Causes[letter.CauseID(m.Cause)]
	if _, answered := b.answers[c.ID]; !answered {
		b.answers[c.ID] = b.answerFor(c)
	}
	return outage, b.answers[c.ID]
}

// answerFor decides whether a message that is still held for cause c runs.
func (b *Brake) answerFor(c ledger.Cause) Answer {
	if b.now().Sub(c.LastFailed) >= stillFailing {
		// Until the cause is known to have recovered, one message of the batch tries it first.
		round, wasTried := b.tried[c.ID]
		if !wasTried {
			b.tried[c.ID] = b.round
		} else if round == b.round && c.Recovered.Before(c.LastFailed) {
			return AskAgain
		}
		return Run
	}
	chance := chanceToRun
	if !b.row.FailingSince.IsZero() {
		chance = chanceIfNothingSucceeds
	}
	if b.random() < chance {
		return Run
	}
	if b.spare == 0 {
		return Wait
	}
	b.spare--
	return Run
}

// lock uses a channel, because the lock is held during ledger calls, and testing/synctest cannot wait for a mutex.
func (b *Brake) lock() (unlock func()) {
	b.busy <- struct{}{}
	return func() { <-b.busy }
}

// offerForTest makes m's key the tested one, if a test is due and no other process picks a key first.
func (b *Brake) offerForTest(ctx context.Context, m Message) {
	now, test, after := b.now().UTC(), b.row.Test, testLoneAfter
	if m.IsFollowed {
		after = testAfter
	}
	// A test may use up a message's attempts. That is pointless under strict_order, where the key would stay blocked. It is also
	// irreversible if the consumer discards messages or passes on letters.
	canTest := !b.consumer.Handling.StrictOrder && b.consumer.Handling.Retry.OnExhausted != retry.OnExhaustedDiscard && !b.consumer.PassesOnLetters
	isDue := !b.row.FailingSince.IsZero() && now.Sub(b.row.FailingSince) >= after && now.After(test.BusyUntil) && test.Letters < maxTestLetters
	if canTest && isDue && m.Key != "" && m.Kind == retry.Other {
		if b.row.Test = (ledger.KeyTest{Key: hash(m.Key), PickedAt: now, BusyUntil: now.Add(testIdle), Letters: test.Letters}); b.write(ctx) != nil {
			b.row.Test = test
			b.refresh(ctx, 0)
		}
	}
}

// Recovered notes the success of a message that had failed with a cause.
func (b *Brake) Recovered(cause string, wasHeld bool) {
	defer b.lock()()
	if c, known := b.row.Causes[letter.CauseID(cause)]; known {
		c.Recovered = b.now().UTC()
		b.row.Causes[c.ID] = c
	}
	if wasHeld {
		b.spare = min(b.spare+spareRuns, maxSpareRuns)
	}
}

// Observe records failures, and returns what is then known about each. The success argument is when the
// invocation's latest successful run began, in Unix nanoseconds, or 0.
func (b *Brake) Observe(ctx context.Context, success int64, failures []Message) []retry.Outage {
	if b.round++; success != 0 {
		b.row.LastSuccess = retry.Later(b.row.LastSuccess, retry.Later(time.Unix(0, success).UTC(), b.floor))
		if !b.metAt.IsZero() && !b.row.LastSuccess.Before(b.metAt) {
			b.metAt = time.Time{}
			b.refresh(ctx, maxAge)
		}
	}
	for _, m := range failures {
		if b.refresh(ctx, maxAge); m.IsLast {
			b.refresh(ctx, maxAgeForALetter)
		}
		b.metAt = retry.Later(b.metAt, m.FailedAt)
		if m.IsFirst && !b.outageOf(m).Resumed {
			b.row.Failures[hash(cmp.Or(m.Key, m.ID))] = ledger.FirstFailure{At: retry.Later(m.FirstFailed, b.floor), OfDependency: m.Kind != retry.Other}
		}
	}
	age(&b.row, b.now())
	outages := make([]retry.Outage, len(failures))
	for i, m := range failures {
		b.addFailure(m)
		if c, known := b.row.Causes[letter.CauseID(m.HeldFor)]; known && !b.row.FailingSince.IsZero() {
			c.LastFailed = retry.Later(c.LastFailed, m.FailedAt) // the outage goes on, though its error may have changed
			b.row.Causes[c.ID] = c
		}
		outages[i] = b.outageOf(m)
	}
	return outages
}

// addFailure updates a failure's cause. A new cause is not added if no message could be held for it.
func (b *Brake) addFailure(m Message) {
	c, known := b.row.Causes[letter.CauseID(m.Cause)]
	if !known && m.Kind == retry.Other && b.row.FailingSince.IsZero() {
		return
	}
	if m.FailedAt.Sub(lastActive(c)) > window {
		c = ledger.Cause{Text: strings.ToValidUTF8(m.Cause[:min(len(m.Cause), maxCauseBytes)], ""), ID: letter.CauseID(m.Cause), Began: m.FailedAt}
	}
	if !c.Since.After(c.Recovered) {
		c.Since = m.FailedAt
	}
	c.Kind, c.LastFailed = m.Kind, retry.Later(c.LastFailed, m.FailedAt)
	b.row.Causes[c.ID] = c
}

func (b *Brake) outageOf(m Message) retry.Outage {
	c, known := b.row.Causes[letter.CauseID(m.Cause)]
	known = known && b.now().Sub(lastActive(c)) <= window
	o := retry.Outage{Ordered: m.Key != "" && !b.consumer.Handling.StrictOrder}
	// If the row is full, it may lack a cause that existed at the resume. In that case, go by when the message first failed.
	o.Resumed = (known && !c.Began.After(b.row.ResumedAt)) || (len(b.row.Causes) >= maxCauses && !m.FirstFailed.After(b.row.ResumedAt))
	o.Resumed = o.Resumed && m.Cause != OncePaused
	if known && c.Since.After(c.Recovered) {
		o.CauseSince = c.Since
	}
	if !b.isTested(m) {
		o.NothingSucceedsSince = b.row.FailingSince
	}
	return o
}

func (b *Brake) isTested(m Message) bool {
	return b.row.Test.Key != "" && b.row.Test.Letters < maxTestLetters && b.row.Test.Key == hash(m.Key)
}

// Note records a message's fate. It reports whether this message and at least one other are held for the same cause.
func (b *Brake) Note(m Message, fate retry.Fate) (heldWithOthers bool) {
	defer b.lock()()
	if b.isTested(m) {
		if b.row.Test.BusyUntil = retry.Later(b.now().UTC(), fate.Until).Add(testIdle); fate.Action == retry.DeadLetter {
			b.row.Test.Letters++
		}
	}
	c, known := b.row.Causes[letter.CauseID(m.Cause)]
	if !known || !fate.Held {
		return false
	}
	oldest := retry.History{Runs: []letter.Run{{StartedAt: c.Since}}, OutageSince: c.Since}
	news := ledger.Cause{Held: map[string]time.Time{hash(m.ID): fate.Until}, Until: b.consumer.Handling.Retry.HeldUntil(oldest, m.Kind, b.outageOf(m))}
	if m.IsFollowed {
		news.BlocksUntil = fate.Until
	}
	b.row.Causes[c.ID] = mergeCause(c, news, b.now())
	return len(b.row.Causes[c.ID].Held) > 1
}

func hash(text string) string { return ledger.HashKey(text)[:8] }
