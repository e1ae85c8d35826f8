package publisher

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// Message is a message to send. Only Body is needed.
type Message struct {
	// Body is sent as it is. For SQS and SNS it must be text.
	Body string
	// Key is the Kafka or Kinesis key, or the message group. A FIFO queue or topic needs one.
	Key        string
	Attributes map[string]string
	// DeduplicationID makes a FIFO queue or topic drop any later message with the same id for five
	// minutes, so that a send can be retried safely. Other targets refuse it.
	DeduplicationID string

	// Delay, At and DelayLevel each postpone the message. Set at most one of them.
	Delay time.Duration
	At    time.Time
	// DelayLevel is one of RocketMQ's delay levels, from 1 (a second) to 18 (two hours).
	DelayLevel int

	// TTL is how long the message may wait to run. It counts from the send or, for a delayed message, from the end of the
	// delay.
	TTL time.Duration
	// Priority is one of the consumer's priorities.
	Priority string
	// RoutingKey is what a topic's subscribers filter on.
	RoutingKey string
	// NewChain hides the send from Lambda's loop detection, which stops a chain of invocations at the 17th. A delayed message
	// is always hidden. If one message of a batch is hidden, all are.
	NewChain bool
}

// delayLevels are RocketMQ's default messageDelayLevel.
var delayLevels = [...]time.Duration{
	time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 3 * time.Minute, 4 * time.Minute, 5 * time.Minute,
	6 * time.Minute, 7 * time.Minute, 8 * time.Minute, 9 * time.Minute, 10 * time.Minute,
	20 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour,
}

// prepare validates m and sets out to the form that is sent. It reports whether m is delayed.
func (r *route) prepare(m *Message, now time.Time, out *Outgoing) (delayed bool, err error) {
	sender, known := r.senders[m.Priority]
	switch {
	case !known && len(r.Priorities) == 0:
		return false, fmt.Errorf("%s has no priorities", r.name)
	case !known:
		return false, fmt.Errorf("%s has no priority %.80q: choose from %s", r.name, m.Priority, strings.Join(r.Priorities, ", "))
	case m.RoutingKey != "" && r.TopicARN == "":
		return false, fmt.Errorf("%s is a consumer, and only a topic takes a routing key", r.name)
	}
	if err := r.checkDeduplicationID(m.DeduplicationID); err != nil {
		return false, err
	}
	*out = Outgoing{DeduplicationID: m.DeduplicationID, Body: m.Body, Key: m.Key}
	if out.Attributes, err = m.attributes(now); err != nil {
		return false, err
	}
	// Read the times from the attributes, because the caller may have set those directly instead of Delay and TTL.
	due, dueErr := out.Attributes.Time(message.AttributeNotBefore)
	_, expiresErr := out.Attributes.Time(message.AttributeExpiresAt)
	if err := errors.Join(dueErr, expiresErr); err != nil {
		return false, err
	}
	if delayed = due.After(now); delayed && due.Sub(now) > r.MaxDelay {
		return false, &DelayError{Target: r.name, Delay: due.Sub(now), Max: r.MaxDelay}
	}
	if key, _ := out.Attributes.Get(message.AttributeRoutingKey); !r.RoutingKeys.Match(key) {
		return false, fmt.Errorf("%w: its routing key is %.80q, and those of %s take %s", ErrUnroutable, key, r.name, strings.Join(r.RoutingKeys, ", "))
	}
	return delayed, sender.Check(*out)
}

// checkDeduplicationID refuses an id that the target could not honour.
func (r *route) checkDeduplicationID(id string) error {
	switch {
	case id == "":
		return nil
	case !settings.IsFIFO(r.QueueURL) && !settings.IsFIFO(r.TopicARN):
		return fmt.Errorf("%s would not drop a duplicate: only a FIFO queue or topic takes a deduplication id", r.name)
	case r.MaxLength > 0 && r.OnOverflow == settings.OnOverflowDeadLetter:
		return fmt.Errorf("%s takes no deduplication id: with on_overflow: dead-letter, a duplicate that found the queue full would become a letter", r.name)
	case !keySyntax.MatchString(id):
		return fmt.Errorf("the deduplication id %.200q is not 1 to 128 ASCII letters, digits and punctuation, without spaces", id)
	default:
		return nil
	}
}

// attributes returns the caller's attributes and those for m's delay, TTL and routing key, sorted by name.
func (m *Message) attributes(now time.Time) (message.Attributes, error) {
	due, err := m.due(now)
	if err != nil {
		return nil, err
	}
	if m.TTL < 0 {
		return nil, errors.New("the time to live is negative")
	}
	var all message.Attributes
	add := func(name, value string) {
		all = append(all, message.Attribute{Name: name, Type: "String", Value: value})
	}
	if !due.IsZero() {
		add(message.AttributeNotBefore, due.UTC().Format(time.RFC3339Nano))
	}
	if m.TTL > 0 {
		if text, given := m.Attributes[message.AttributeNotBefore]; given {
			due, _ = time.Parse(time.RFC3339, text) // prepare reports an invalid time
		}
		start := now
		if due.After(now) {
			start = due
		}
		add(message.AttributeExpiresAt, start.Add(m.TTL).UTC().Format(time.RFC3339Nano))
	}
	if m.RoutingKey != "" {
		add(message.AttributeRoutingKey, m.RoutingKey)
	}
	for _, a := range all {
		if _, twice := m.Attributes[a.Name]; twice {
			return nil, fmt.Errorf("the attribute %s is given, and also the setting that makes it", a.Name)
		}
	}
	all = slices.Grow(all, len(m.Attributes))
	for name, value := range m.Attributes {
		add(name, value)
	}
	slices.SortFunc(all, func(a, b message.Attribute) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

// due returns the earliest time at which m may run, or zero if it has no delay.
func (m *Message) due(now time.Time) (time.Time, error) {
	byDuration, byTime, byLevel := m.Delay != 0, !m.At.IsZero(), m.DelayLevel != 0
	switch {
	case (byDuration && (byTime || byLevel)) || (byTime && byLevel):
		return time.Time{}, errors.New("it has more than one of a delay, a time and a delay level")
	case m.Delay < 0:
		return time.Time{}, errors.New("the delay is negative")
	case m.DelayLevel < 0 || m.DelayLevel > len(delayLevels):
		return time.Time{}, fmt.Errorf("the delay level is %d, and the levels are 1 to %d", m.DelayLevel, len(delayLevels))
	case byDuration:
		return now.Add(m.Delay), nil
	case byLevel:
		return now.Add(delayLevels[m.DelayLevel-1]), nil
	default:
		return m.At, nil
	}
}
