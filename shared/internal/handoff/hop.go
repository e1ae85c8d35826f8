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
	// maxHops limits how often a message re-enters the timer's queue, as Lambda's loop detection does not apply.
	// It allows for the longest delay and one more day.
	maxHops = int((message.MaxDelay + 24*time.Hour) / sqsio.MaxDelay)
	// lastLeg is the final part of a wait, which is spent as a delay on the retry queue. The timer can
	// therefore run this late without making the message late.
	lastLeg = 10 * time.Minute
)

// timerHop returns how long an envelope with this much wait left spends in the
// timer's queue next, or false if the retry queue can take it from here.
func timerHop(left time.Duration) (time.Duration, bool) {
	return min(left-lastLeg, sqsio.MaxDelay), left > sqsio.MaxDelay
}

// NextHop returns the message to send for a record of the timer's queue, and whether it goes to
// the timer's queue again. The body is unchanged. A record that is not an envelope goes to the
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
	_ = json.Unmarshal([]byte(r.Body), &envelope) // one that cannot be read has no wait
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
