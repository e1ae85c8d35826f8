package sim

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/message"
)

// Act is what a handler does with a message.
type Act string

// The acts.
const (
	Succeed      Act = "succeed"
	Fail         Act = "fail"
	Postpone     Act = "postpone" // RetryAfter
	Reject       Act = "reject"
	Garble       Act = "garble" // its body does not decode
	Panic        Act = "panic"
	Overrun      Act = "overrun" // returns when its context ends
	Hang         Act = "hang"    // ignores its context
	Crash        Act = "crash"   // ends the worker
	CrashSandbox Act = "crash the sandbox"
	Unavailable  Act = "unavailable"
	Down         Act = "find its dependency down"        // a plain error
	Unreachable  Act = "find its dependency unreachable" // a refused connection
	Duplicate    Act = "be skipped as a duplicate"       // by Once, and in no script
)

const always = math.MaxInt

// Script is a message and how it behaves. Times count from the start of the run.
type Script struct {
	Name    string
	Message message.Message
	SentAt  time.Duration
	Urgent  bool
	// Act is done on the first Times attempts, or, in an outage, between From and Until.
	Act         Act
	Times       int
	From, Until time.Duration
	// BadReplays is how many of its replays fail.
	BadReplays int
	// OnceKey is its key under Once. Messages with the same key are duplicates.
	OnceKey string
	// Unwanted is set if an operator discards its letter, instead of replaying it.
	Unwanted bool
	// NotBefore and ExpiresAt are zero if it has none.
	NotBefore, ExpiresAt time.Duration
}

// Poison reports whether the message fails however often it is tried.
func (s *Script) Poison() bool { return s.Times == always }

var namePattern = regexp.MustCompile(`msg-\d+`)

func nameIn(body string) string { return namePattern.FindString(body) }

// traits is what a scenario's traffic may use.
type traits struct {
	source                     Source
	attempts                   int
	delays, priorities, spills bool
}

func (d dice) traffic(t traits) []*Script {
	scripts := make([]*Script, 6+d.IntN(14))
	// Messages come in bursts, so that they share batches.
	bursts := []time.Duration{0, d.upTo(3 * time.Second), d.upTo(sendingTime)}
	times := make([]time.Duration, len(scripts))
	for i := range times {
		times[i] = pick(d, bursts...)
	}
	slices.Sort(times)
	keys, trouble := 1+d.IntN(5), pick(d, 2, 3, 6)
	for i := range scripts {
		s := &Script{Name: fmt.Sprintf("msg-%02d", i), SentAt: times[i], Act: Succeed, Urgent: t.priorities && d.oneIn(3)}
		if d.oneIn(trouble) {
			d.misbehave(s, t.attempts)
		}
		if t.delays && d.oneIn(3) {
			s.NotBefore = s.SentAt + pick(d, 3*time.Second, 10*time.Minute, 50*time.Minute)
		}
		if d.oneIn(12) {
			s.ExpiresAt = s.SentAt + pick(d, time.Second, 20*time.Second, 30*time.Minute)
		}
		s.Message = d.contents(s, t, keys)
		scripts[i] = s
	}
	return scripts
}

func (d dice) misbehave(s *Script, attempts int) {
	s.Act = pick(d, Fail, Fail, Postpone, Reject, Garble, Panic, Overrun, Hang, Crash, Crash, CrashSandbox, Unavailable)
	s.Times, s.BadReplays = always, pick(d, 0, 0, 0, 1)
	switch {
	case s.Act == Unavailable:
		s.Times, s.Until = 0, s.SentAt+d.upTo(2*time.Minute)
	case s.Act != Reject && s.Act != Garble && attempts > 1 && d.oneIn(2):
		s.Times = 1 + d.IntN(attempts-1)
	}
}

// spillBytes does not fit in SQS once it is in an envelope, where each is escaped.
const spillBytes = 300_000

func (d dice) contents(s *Script, t traits, keys int) message.Message {
	source := t.source
	onSQS := source.Name == "sqs" || source.Name == "fifo"
	m := message.Message{Attributes: message.Attributes{{Name: "tenant", Value: pick(d, "acme", "é \"<x>\"")}}}
	note := pick(d, "", `\u0000 😀`, `\"message\":{}`)
	if t.spills && s.Act != Succeed && d.oneIn(50) {
		note = strings.Repeat(`\\`, spillBytes)
	}
	m.Body = fmt.Sprintf("{\"name\":%q,\r\n \"note\":\"%s\"} ", s.Name, note)
	if s.Act == Garble {
		m.Body = s.Name + pick(d, " is not JSON", "\t{")
	}
	if s.Act == Garble && !onSQS {
		m.Body += "\x00\xff"
	}
	if isKafka := strings.HasPrefix(source.Name, "kafka"); source.Name == "fifo" || (isKafka && !d.oneIn(6)) {
		m.Key = fmt.Sprint("k", d.IntN(keys))
	}
	for name, at := range map[string]time.Duration{message.AttributeNotBefore: s.NotBefore, message.AttributeExpiresAt: s.ExpiresAt} {
		if at > 0 {
			m.Attributes = append(m.Attributes, message.Attribute{Name: name, Value: epoch.Add(at).Format(time.RFC3339Nano)})
		}
	}
	slices.SortFunc(m.Attributes, func(a, b message.Attribute) int { return strings.Compare(a.Name, b.Name) })
	if onSQS {
		for i := range m.Attributes {
			m.Attributes[i].Type = "String"
		}
	}
	return m
}

// epoch is when testing/synctest starts its clock.
var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

func elapsed() time.Duration { return time.Since(epoch) }
