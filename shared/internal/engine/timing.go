package engine

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/payload"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/message"
)

// clockSkew is added to the longest delay, for producers whose clocks are ahead.
const clockSkew = time.Hour

// maxOrderedDelay is the longest delay for a message with an ordering key. Such a message waits in
// its queue, where it and those behind it use up a receive every retry.MaxHide.
const maxOrderedDelay = 24 * time.Hour

// applyTiming applies a message's delay and time to live. It runs on every delivery, so both hold
// whichever queue the message came from.
func (inv *invocation) applyTiming(d *Delivery) {
	if d.Replay > 0 || d.Message.Origin.DeadLetter.Consumer != "" {
		return // the times applied to the original delivery only
	}
	attributes := inv.timingAttributes(&d.Message)
	due, dueErr := attributes.Time(message.AttributeNotBefore)
	expires, expiresErr := attributes.Time(message.AttributeExpiresAt)
	if err := errors.Join(dueErr, expiresErr); err != nil {
		d.MarkMalformed(err.Error(), inv.Now())
		return
	}
	if ttl := inv.Settings.Handling.TTL; ttl > 0 {
		sent := d.Message.Origin.SentAt
		if sent.IsZero() {
			sent = d.Born
		}
		if end := later(sent, due).Add(ttl); expires.IsZero() || end.Before(expires) {
			expires = end
		}
	}
	d.expiresAt, d.Born = expires, later(d.Born, due)
	if len(d.History.Runs) > 0 || !due.After(d.History.NotBefore) {
		return
	}
	now := inv.Now()
	longest, limit := message.MaxDelay, inv.keptUntil(d, due.Sub(now), now)
	if d.OrderingKey != "" {
		longest = maxOrderedDelay
	}
	if due.After(now.Add(longest+clockSkew)) || (due.After(now) && !limit.IsZero() && due.After(limit)) {
		d.MarkMalformed(fmt.Sprintf("attribute %s asks for a delay until %s, which is longer than this consumer can keep a message",
			message.AttributeNotBefore, due.Format(time.RFC3339)), now)
		return
	}
	d.History.NotBefore = due
}

// timingAttributes returns the attributes that hold m's delay and expiry, if it has any. In an SNS
// notification they are in the body, which is parsed only if it names one of them.
func (inv *invocation) timingAttributes(m *message.Message) message.Attributes {
	if inv.Settings.Handling.UnwrapSNS &&
		(strings.Contains(m.Body, message.AttributeNotBefore) || strings.Contains(m.Body, message.AttributeExpiresAt)) {
		return payload.UnwrapSNS(*m).Attributes
	}
	return m.Attributes
}

// keptUntil returns how long the message can be kept. That is its queue's limit, unless the timer
// will carry the wait.
func (inv *invocation) keptUntil(d *Delivery, wait time.Duration, now time.Time) time.Time {
	if inv.Settings.Queues.Timer.URL != "" && d.OrderingKey == "" && wait > sqsio.MaxDelay {
		return now.Add(message.MaxDelay + clockSkew)
	}
	return d.KeptUntil
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
