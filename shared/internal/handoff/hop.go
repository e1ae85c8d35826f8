package handoff

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/message"
)

const (
	hopsAttribute = "siding-hops"
	// maxHops limits how often a message re-enters the timer's queue, because Lambda's loop detection does not apply here. The
	// limit allows for the longest delay plus one day.
	maxHops = int((message.MaxDelay + 24*time.Hour) / sqsio.MaxDelay)
	// lastLeg is the final part of a wait, which the message spends as a delay on the retry queue. So the timer can be up to
	// lastLeg late without making the message late.
	lastLeg = 10 * time.Minute
)

// timerHop takes an envelope's remaining wait, and returns how long it should next spend in the timer's queue. It returns false
// if the wait is short enough for the retry queue.
func timerHop(left time.Duration) (time.Duration, bool) {
	return min(left-lastLeg, sqsio.MaxDelay), left > sqsio.MaxDelay
}

// NextHop returns the message to send on for a record from the timer's queue. If again is true, the message goes back to the
// timer's queue. Otherwise it goes to the retry queue. The body is unchanged. A record that is not an envelope goes to the
// retry queue, whose consumer dead-letters it.
func NextHop(r *sqsio.Record, now time.Time) (out sqsio.Outgoing, again bool, err error) {
	out.Body = r.Body
	if KindOf(r) != KindEnvelope {
		return out, false, nil
	}
	out.Attributes = map[string]types.MessageAttributeValue{kindAttribute: text(string(KindEnvelope))}
	var envelope struct {
		History struct {
			NotBefore time.Time `json:"not_before"`
		} `json:"history"`
	}
	_ = json.Unmarshal([]byte(r.Body), &envelope) // an unreadable envelope has no wait
	left := envelope.History.NotBefore.Sub(now)
	if left <= 0 {
		return out, false, nil
	}
	if out.Delay, again = timerHop(left); !again {
		out.Delay = left
		return out, false, nil
	}
	hops, _ := strconv.Atoi(r.Attribute(hopsAttribute))
	if hops >= maxHops {
		return out, false, fmt.Errorf("it has been round the timer %d times", hops)
	}
	out.Attributes[hopsAttribute] = text(strconv.Itoa(hops + 1))
	return out, true, nil
}
