//go:build !race

package storm_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/test/storm"
)

// These tests are the cases of docs/on-call/outages.md, on every source and with default settings.

var everyError = flag.Bool("every-error", false, "run each case with each of its errors on each source, and not with one")

type failure struct {
	name string
	err  error
}

var (
	notServed = failure{"not served", errors.New("dial tcp 127.0.0.1:5432: connect: connection refused")}
	inDoubt   = failure{"in doubt", errors.New("charge: HTTP 500")}
	other     = failure{"other", errors.New("the config has no tax table")}

	anyError     = []failure{notServed, inDoubt, other}
	ofDependency = []failure{notServed, inDoubt}
)

// fails says whether a run of message n fails, given when it began.
type fails func(n int, at time.Duration) bool

func between(from, to time.Duration) fails {
	return func(_ int, at time.Duration) bool { return from <= at && at < to }
}

func (f fails) and(g fails) fails {
	return func(n int, at time.Duration) bool { return f(n, at) && g(n, at) }
}

func atRandom(percent uint64) fails {
	return func(n int, at time.Duration) bool { return rand.NewPCG(uint64(n), uint64(at)).Uint64()%100 < percent }
}

// each runs a scenario on every source, with the errors in turn, and checks the result.
func each(t *testing.T, name string, s storm.Scenario, when fails, failures []failure, check func(*testing.T, *storm.Result, failure)) {
	s.Scale, s.Work = 1, 10*time.Millisecond
	s.Tick = cmp.Or(s.Tick, min(max(s.Sending/1000, 100*time.Millisecond), 500*time.Millisecond))
	for i, source := range sources {
		chosen := failures
		if !*everyError {
			chosen = failures[(i+len(name))%len(failures):][:1]
		}
		for _, f := range chosen {
			t.Run(fmt.Sprintf("%s/%s/%s", name, source.name, f.name), func(t *testing.T) {
				t.Parallel()
				s := s
				if s.Settings = source.settings; s.Fail == nil {
					s.Fail = func(n int, at time.Duration) error { return map[bool]error{true: f.err}[when(n, at)] }
				}
				r := run(t, s)
				t.Logf("%d letters, %.2f runs a message, ended at %s", r.Letters, runsEach(r), r.End())
				assert.Greater(t, r.Runs, r.Messages, "nothing failed")
				assert.Zero(t, r.Throttled)
				check(t, r, f)
			})
		}
	}
}

func runsEach(r *storm.Result) float64 { return float64(r.Runs) / float64(r.Messages) }

func noLetters(t *testing.T, r *storm.Result, _ failure) { assert.Zero(t, r.Letters) }

// longestLag returns how long the slowest of some messages took, and checks that none is a letter.
func longestLag(t *testing.T, r *storm.Result, among func(n int) bool) (lag time.Duration) {
	for n, trace := range r.Traces {
		if among(n) {
			assert.False(t, trace.IsLetter, "message %d", n)
			lag = max(lag, trace.Finished-trace.Sent)
		}
	}
	return lag
}

func TestEverythingFailsForAMinute(t *testing.T) {
	endsAt := func(end time.Duration) func(*testing.T, *storm.Result, failure) {
		return func(t *testing.T, r *storm.Result, _ failure) {
			assert.Zero(t, r.Letters)
			assert.LessOrEqual(t, r.End(), end+15*time.Second)
			assert.False(t, r.Holding(end+time.Minute), "status is calm a minute later")
			if !r.Ordered {
				assert.LessOrEqual(t, runsEach(r), 2.5)
			}
		}
	}
	backlog := storm.Scenario{Messages: 600, Keys: 100}
	steady := storm.Scenario{Messages: 30 * 66, Keys: 200, Sending: 66 * time.Second}
	each(t, "a backlog", backlog, between(0, time.Minute), anyError, endsAt(time.Minute))
	each(t, "30 a second", steady, between(5*time.Second, 65*time.Second), anyError, endsAt(65*time.Second))

	crash, once, changing := backlog, backlog, backlog
	crash.Crash, once.OnceStep = (*memstack.Process).Exit, true
	changing.Fail = func(_ int, at time.Duration) error {
		return map[time.Duration]error{0: notServed.err, 1: other.err}[at/(30*time.Second)]
	}
	each(t, "a crash", crash, between(0, time.Minute), anyError, endsAt(time.Minute))
	each(t, "a finished step", once, between(0, time.Minute), anyError, endsAt(time.Minute))
	each(t, "a changing error", changing, nil, []failure{other}, endsAt(time.Minute))
}

func TestEverythingFailsForHalfAnHour(t *testing.T) {
	const end = 30 * time.Minute
	each(t, "many keys", storm.Scenario{Messages: 1000, Keys: 50, Tick: time.Second}, between(0, end), anyError, func(t *testing.T, r *storm.Result, f failure) {
		if r.Ordered && f == other {
			assert.LessOrEqual(t, r.Letters, 10)
		} else {
			assert.Zero(t, r.Letters)
		}
		if !r.Ordered {
			assert.LessOrEqual(t, runsEach(r), 3.0)
		}
	})
	each(t, "8 keys", storm.Scenario{Messages: 80, Keys: 8, Sending: end}, between(0, end), ofDependency, noLetters)
}

func TestSomeMessagesFail(t *testing.T) {
	const keys = 100
	steady, aMinute := storm.Scenario{Messages: 500, Keys: keys, Sending: 100 * time.Second}, between(5*time.Second, 65*time.Second)
	for _, percent := range []int{30, 95} {
		needsIt := func(n int, _ time.Duration) bool { return n%keys*37%100 < percent }
		each(t, fmt.Sprint(percent, "% of keys"), steady, aMinute.and(needsIt), ofDependency, func(t *testing.T, r *storm.Result, _ failure) {
			assert.Zero(t, r.Letters)
			assert.Less(t, longestLag(t, r, func(n int) bool { return !needsIt(n, 0) }), time.Second)
		})
		each(t, fmt.Sprint(percent, "% of calls"), steady, aMinute.and(atRandom(uint64(percent))), ofDependency, noLetters)
		behind := storm.Scenario{Messages: 300, Keys: keys, Behind: 20 * time.Minute}
		each(t, fmt.Sprint(percent, "% when behind"), behind, between(behind.Behind, behind.Behind+time.Minute).and(needsIt), ofDependency, noLetters)
	}
	flapping := func(_ int, at time.Duration) bool { return at/(5*time.Second)%2 == 0 }
	each(t, "up and down", steady, between(0, 90*time.Second).and(flapping), ofDependency, noLetters)
	each(t, "one every 20 s", storm.Scenario{Messages: 9, Keys: 9, Sending: 3 * time.Minute}, between(0, 3*time.Minute), ofDependency, noLetters)

	tenant := func(n int, _ time.Duration) bool { return n%20 == 0 }
	each(t, "one tenant", storm.Scenario{Messages: 900, Keys: 20, Sending: 30 * time.Minute}, between(0, 30*time.Minute).and(tenant), []failure{notServed}, noLetters)
	each(t, "80% of calls", storm.Scenario{Messages: 600, Keys: keys, Sending: 10 * time.Minute}, between(0, 10*time.Minute).and(atRandom(80)), []failure{notServed}, noLetters)
}

func TestSomeMessagesAreBad(t *testing.T) {
	onePercent := func(n int, _ time.Duration) bool { return n%100 == 7 }
	each(t, "1%", storm.Scenario{Messages: 1800, Keys: 13, Sending: 30 * time.Minute}, onePercent, []failure{inDoubt, other}, func(t *testing.T, r *storm.Result, f failure) {
		assert.Equal(t, 18, r.Letters)
		limit := map[failure]time.Duration{inDoubt: 130 * time.Second, other: 6 * time.Second}[f]
		assert.Less(t, longestLag(t, r, func(n int) bool { return !onePercent(n, 0) }), limit)
	})

	firstAreBad := func(name string, s storm.Scenario, bad int, check func(*testing.T, *storm.Result, time.Duration)) {
		each(t, name, s, func(n int, _ time.Duration) bool { return n < bad }, []failure{other}, func(t *testing.T, r *storm.Result, _ failure) {
			assert.Equal(t, bad, r.Letters)
			check(t, r, longestLag(t, r, func(n int) bool { return n >= bad }))
		})
	}
	inFourMinutes := func(t *testing.T, _ *storm.Result, lag time.Duration) { assert.Less(t, lag, 4*time.Minute) }
	firstAreBad("the first of 50 keys", storm.Scenario{Messages: 200, Keys: 50}, 50, inFourMinutes)
	firstAreBad("the first four of 12 keys", storm.Scenario{Messages: 600, Keys: 12, Sending: 5 * time.Minute}, 48, inFourMinutes)
	firstAreBad("500 and then healthy ones", storm.Scenario{Messages: 700, Keys: 700, Sending: 7 * time.Second}, 500, func(t *testing.T, r *storm.Result, lag time.Duration) {
		assert.Less(t, lag, 2*time.Second)
		assert.Less(t, r.End(), time.Minute)
	})
}
