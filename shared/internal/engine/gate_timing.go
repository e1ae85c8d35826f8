package engine

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/payload"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// maxOrderedDelay is the longest delay for a message with an ordering key. Such a message waits in
// its queue, where it and those behind it use up a receive every retry.MaxHide.
const maxOrderedDelay = 24 * time.Hour

// timing is a message's delay and time to live.
type timing struct {
	due, expires time.Time
	// The invalid field says why these times cannot be honoured, or is empty.
	invalid string
}

// timingGate stops a message that is not due or has expired, or whose fate is already decided by its
// history or its source.
func timingGate(inv *invocation, g group, _ bool) admission {
	d := g[0]
	h := d.history()
	var result retry.Result
	switch {
	case d.Rejection != nil:
		return refuse(retry.Fate{Action: retry.DeadLetter, Reason: d.Rejection.Reason})
	case d.timing.invalid != "" && h.Last().Outcome != letter.OutcomeMalformed:
		result = malformed(d.timing.invalid, inv.Now())
	case len(h.Runs) == 0 && h.NotBefore.IsZero() && d.timing == timing{}:
		return admission{} // the usual case: a new message with no delay or expiry
	}
	if verdict := inv.judge(d, result, retry.Outage{}); verdict.fate.Action != retry.Run {
		return admission{judged: verdict, covers: 1}
	}
	return admission{}
}

func malformed(why string, now time.Time) retry.Result {
	result := failed(letter.OutcomeMalformed, why, "source", "")
	result.StartedAt = now.UTC()
	return result
}

// timingOf returns a message's delay and expiry. It is called on every delivery, so both apply no matter which queue the message
// came from.
func (inv *invocation) timingOf(in *Input) timing {
	if in.Replay > 0 || in.Message.Origin.DeadLetter.Consumer != "" {
		return timing{} // the times applied to the original delivery only
	}
	attributes := inv.timingAttributes(&in.Message)
	due, dueErr := attributes.Time(message.AttributeNotBefore)
	expires, expiresErr := attributes.Time(message.AttributeExpiresAt)
	if err := errors.Join(dueErr, expiresErr); err != nil {
		return timing{invalid: err.Error()}
	}
	if ttl := inv.Settings.Handling.TTL; ttl > 0 {
		sent := in.Message.Origin.SentAt
		if sent.IsZero() {
			sent = in.Born
		}
		if end := retry.Later(sent, due).Add(ttl); expires.IsZero() || end.Before(expires) {
			expires = end
		}
	}
	t := timing{due: due, expires: expires}
	if len(in.History.Runs) == 0 && due.After(in.History.NotBefore) && !inv.canDelay(in, due) {
		t.invalid = fmt.Sprintf("attribute %s asks for a delay until %s, which is longer than this consumer can keep a message",
			message.AttributeNotBefore, due.Format(time.RFC3339))
	}
	return t
}

func (inv *invocation) canDelay(in *Input, due time.Time) bool {
	facts, longest := inv.factsOf(in), message.MaxDelay
	if in.OrderingKey != "" {
		longest = maxOrderedDelay
	}
	wait := due.Sub(facts.Now)
	return wait <= 0 || (wait <= longest+retry.ClockSkew && facts.CanKeepUntil(due))
}

// timingAttributes returns the attributes that hold m's delay and expiry, if it has any. An SNS notification has its attributes
// in the body. The body is parsed only if it contains the name of either attribute.
func (inv *invocation) timingAttributes(m *message.Message) message.Attributes {
	if inv.Settings.Handling.UnwrapSNS &&
		(strings.Contains(m.Body, message.AttributeNotBefore) || strings.Contains(m.Body, message.AttributeExpiresAt)) {
		return payload.UnwrapSNS(*m).Attributes
	}
	return m.Attributes
}
