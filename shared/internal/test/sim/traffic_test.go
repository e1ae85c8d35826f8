package sim

import (
	"cmp"
	"fmt"
	"math"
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
	LoseAnswer   Act = "take effect and lose the answer"
	Duplicate    Act = "be skipped as a duplicate"        // by Once, and in no script
	Bystander    Act = "be in a call that another failed" // in no script

	// These are the kinds of error in an outage.
	NotServed   Act = "not be served"
	InDoubt     Act = "be left in doubt"
	Down        Act = "get another error of an outage"
	Unavailable Act = "report Unavailable"
)

const (
	always = math.MaxInt
	never  = 10 * maxDuration
)

// Script is a message and how it behaves. Times count from the start of the run.
type Script struct {
	Name    string
	Message message.Message
	SentAt  time.Duration
	Urgent  bool
	// Act is done on the first Times attempts. After those it fails in the outage, if InOutage is set.
	Act      Act
	Times    int
	InOutage bool
	// Padding is how many bytes its body has to spare.
	Padding int
	// BadReplays is how many of its replays fail.
	BadReplays int
	// OnceKey is its key under Once. Messages with the same key are duplicates.
	OnceKey string
	// IsRefund sends it to a second Once, and Scope is that one's option.
	IsRefund bool
	Scope    string
	// Unwanted is dismissal or erasure if an operator does that to its letter, instead of replaying it.
	Unwanted Trait
	// NotBefore and ExpiresAt are zero if it has none.
	NotBefore, ExpiresAt time.Duration
}

// Poison reports whether the message fails however often it is tried.
func (s *Script) Poison() bool { return s.Times == always }

// nameIn returns the first name of a message in a text, or "".
func nameIn(text string) string {
	const prefix, length = "msg-", len("msg-00")
	if i := strings.Index(text, prefix); i >= 0 && i+length <= len(text) {
		return text[i : i+length]
	}
	return ""
}

func (s *Scenario) send(times []time.Duration) {
	s.Scripts = nil
	for i, at := range times {
		s.Scripts = append(s.Scripts, &Script{Name: fmt.Sprintf("msg-%02d", i), SentAt: at, Act: Succeed})
	}
}

// burstyTraffic sends a few messages on a few keys, in bursts so that they share batches.
func burstyTraffic(s *Scenario, d dice) {
	bursts := []time.Duration{0, d.upTo(3 * time.Second), d.upTo(sendingTime)}
	times := make([]time.Duration, 6+d.IntN(14))
	for i := range times {
		times[i] = pick(d, bursts...)
	}
	slices.Sort(times)
	s.Keys = 1 + d.IntN(5)
	s.send(times)
}

// steadyTraffic sends a backlog or an even flow to a quick handler, on enough keys to show an outage.
func steadyTraffic(s *Scenario, d dice) {
	gap, times := pick(d, 0, 100*time.Millisecond, 400*time.Millisecond, time.Second), make([]time.Duration, 30)
	for i := range times {
		times[i] = gap * time.Duration(i)
	}
	if s.Keys, s.BatchSize = 30, max(s.BatchSize, 4); !s.Source.onSQS() && d.oneIn(2) {
		s.BatchSize = 100
	}
	s.send(times)
}

// misbehave gives up to so many messages one of the acts.
func misbehave(most int, acts ...Act) func(*Scenario, dice) {
	return func(s *Scenario, d dice) {
		for range 1 + d.IntN(most) {
			script := pick(d, s.Scripts...)
			if script.Padding > 0 {
				continue
			}
			script.Act, script.Times, script.BadReplays = pick(d, acts...), always, pick(d, 0, 0, 0, 1)
			if script.Act != Reject && script.Act != Garble && s.Attempts > 1 && d.oneIn(2) {
				script.Times = 1 + d.IntN(s.Attempts-1)
			}
		}
	}
}

func delayMessages(s *Scenario, d dice) {
	if !s.Source.Ordered {
		s.Settings = append(s.Settings, "long_delays: true")
	}
	someScripts(4, func(s *Script) { s.NotBefore = s.SentAt + pick(d, 3*time.Second, 10*time.Minute, 50*time.Minute) })(s, d)
}

// expireMessages sets a time to live on the consumer, or on some messages.
func expireMessages(s *Scenario, d dice) {
	if d.oneIn(2) || !s.Source.hasAttributes() {
		s.TTL = pick(d, 20*time.Second, 30*time.Minute)
		s.Settings = append(s.Settings, "ttl: "+s.TTL.String())
		return
	}
	someScripts(4, func(s *Script) { s.ExpiresAt = s.SentAt + pick(d, time.Second, 20*time.Second, 30*time.Minute) })(s, d)
}

// expiry returns when a message expires, or never. Sources round the time of sending down to a
// millisecond, and DynamoDB to a second.
func (s *Scenario) expiry(script *Script) time.Duration {
	at, step := cmp.Or(script.ExpiresAt, never), time.Millisecond
	if s.has(dynamoDB) {
		step = time.Second
	}
	if s.TTL > 0 {
		at = min(at, max(script.SentAt.Truncate(step), script.NotBefore)+s.TTL)
	}
	return at
}

// A megabyte is slow to simulate, so a scenario with spills lowers the size limit of Siding's own
// queues instead. Its big message is over that, and too big to be packed with others.
const queueBytes, spillBytes = 64 << 10, 80 << 10

func (s Source) onSQS() bool { return s.Name == "sqs" || s.Name == "fifo" }

const dynamoDB = "dynamodb"

func (s Source) hasShards() bool { return strings.HasPrefix(s.Name, "kinesis") || s.Name == dynamoDB }

func (s Source) hasAttributes() bool { return !s.hasShards() }

func (sc *Scenario) messageOf(s *Script, d dice) message.Message {
	source, onSQS := sc.Source, sc.Source.onSQS()
	m := message.Message{Attributes: message.Attributes{{Name: "tenant", Value: pick(d, "acme", "é \"<x>\"")}}}
	note := pick(d, "", `\u0000 😀`, `\"message\":{}`) + strings.Repeat("x", s.Padding)
	m.Body = fmt.Sprintf("{\"name\":%q,\r\n \"note\":\"%s\"} ", s.Name, note)
	if s.Act == Garble {
		m.Body = s.Name + pick(d, " is not JSON", "\t{")
	}
	if s.Act == Garble && !onSQS && source.Name != dynamoDB { // whose record would have the name in base64
		m.Body += "\x00\xff"
	}
	if hasKeys := strings.HasPrefix(source.Name, "kafka") || source.hasShards(); source.Name == "fifo" || source.Name == dynamoDB || (hasKeys && !d.oneIn(6)) {
		m.Key = fmt.Sprint("k", d.IntN(sc.Keys))
	}
	for name, at := range map[string]time.Duration{message.AttributeNotBefore: s.NotBefore, message.AttributeExpiresAt: s.ExpiresAt} {
		if at > 0 {
			m.Attributes = append(m.Attributes, message.Attribute{Name: name, Value: epoch.Add(at).Format(time.RFC3339Nano)})
		}
	}
	slices.SortFunc(m.Attributes, func(a, b message.Attribute) int { return strings.Compare(a.Name, b.Name) })
	if !source.hasAttributes() {
		m.Attributes = nil
	}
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
