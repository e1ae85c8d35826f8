package engine

import (
	"context"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/internal/strict"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// loadKeys reads which of the batch's keys wait behind a dead letter.
func (inv *invocation) loadKeys(ctx context.Context) {
	groups := slices.DeleteFunc(groupsOf(inv.deliveries), func(g group) bool {
		return g[0].OrderingKey == "" || g.key() == "" || (g[0].Withheld != 0 && g[0].state.phase == ready)
	})
	if len(groups) == 0 {
		return
	}
	names := make([]string, len(groups))
	for i, g := range groups {
		names[i] = g.key()
	}
	var keys []*strict.Key
	keys, inv.keysErr = inv.StrictOrder.Load(ctx, names)
	for i, g := range groups {
		for _, d := range g {
			if d.key = keys[i]; d.state.phase >= committed && letsKeyGoOn(d) {
				d.key.Pass(d.envelope()) // an earlier worker finished it
			}
		}
	}
}

// key returns the key that a group's messages share, from the first message that has one. A message may lack its key if
// it was stored in S3 and that copy is lost.
func (g group) key() string {
	if i := slices.IndexFunc(g, func(d *delivery) bool { return d.Message.Key != "" }); i >= 0 {
		return g[i].Message.Key
	}
	return ""
}

// strictGate parks the messages whose key waits behind a dead letter, and carries out requests to
// release a key. If the keys could not be read, no message with a key may run.
func strictGate(inv *invocation, g group, _ bool) admission {
	d := g[0]
	if d.key == nil {
		return admission{}
	}
	if inv.keysErr != nil {
		return inv.postpone(d, "read the blocked keys", inv.keysErr)
	}
	action := d.key.ActionFor(d.envelope())
	if action == strict.Run {
		return admission{}
	}
	ctx, cancel := awsdeps.WithHalfDeadline(inv.handOffCtx)
	defer cancel()
	switch action {
	case strict.Park:
		return inv.park(ctx, g)
	case strict.Release:
		if err := d.key.Release(ctx, d.key.LetterToRelease(d.envelope())); err != nil {
			return inv.postpone(d, "release the blocked key", err)
		}
		if d.Replay > 0 {
			action = strict.Skip // skipping the replay resolves the request's letter
		}
	}
	if action == strict.Skip {
		return refuse(retry.Fate{Action: retry.Skip})
	}
	return refuse(retry.Fate{Action: retry.Park}) // it is a release request, or a duplicate of a parked message
}

// park parks a group's first delivery, and any deliveries directly after it that must be parked too. If the key turns out to have
// been freed, the first delivery passes the gate.
func (inv *invocation) park(ctx context.Context, g group) admission {
	key := g[0].key
	var envelopes []handoff.Envelope
	for _, d := range g {
		if d.state.phase != ready || d.Ended != "" || d.Withheld != 0 || key.ActionFor(d.envelope()) != strict.Park {
			break
		}
		envelopes = append(envelopes, d.envelope())
	}
	parked, err := key.Park(ctx, envelopes)
	inv.metrics.Add(settings.MetricParked, parked)
	if parked == 0 && err != nil {
		return inv.postpone(g[0], "park the message", err)
	}
	return admission{judged: judged{fate: retry.Fate{Action: retry.Park}}, covers: parked}
}

// postpone makes a delivery wait because a step failed.
func (inv *invocation) postpone(d *delivery, step string, err error) admission {
	inv.Report(step, d.Message.ID, err)
	return refuse(retry.Fate{Action: retry.Wait})
}

// letsKeyGoOn reports whether a delivery is finished in a way that does not block its key. A message that expired
// while parked does not block its key. Otherwise an operator would have to discard such letters one after another.
func letsKeyGoOn(d *delivery) bool {
	switch fate := d.fate(); fate.Action {
	case retry.Acknowledge, retry.Skip, retry.Discard:
		return true
	default:
		return fate.Reason == letter.Expired && d.Strict.Epoch != ""
	}
}

// blockKey blocks a delivery's key, so that later messages wait behind its letter. It is called before the letter is sent.
func (inv *invocation) blockKey(ctx context.Context, d *delivery) error {
	if d.key == nil || strict.IsRequest(d.Message) || letsKeyGoOn(d) {
		return nil
	}
	if inv.keysErr != nil {
		return inv.keysErr
	}
	return d.key.Block(ctx, d.envelope())
}

// passKey lets a delivery's key move on to its next messages, unless the delivery blocks the key.
func (inv *invocation) passKey(ctx context.Context, d *delivery) error {
	if d.key == nil || strict.IsRequest(d.Message) || !letsKeyGoOn(d) {
		return nil
	}
	if inv.keysErr != nil {
		return inv.keysErr
	}
	ctx, cancel := awsdeps.WithHalfDeadline(ctx)
	defer cancel()
	return d.key.Finish(ctx, d.envelope(), d.state.action == retry.Acknowledge || d.state.action == retry.Skip)
}

func (d *delivery) envelope() handoff.Envelope {
	e := handoff.Envelope{Replay: d.Replay, Born: d.Born, History: *d.history(), Message: d.Message, Strict: d.Strict}
	if d.Rejection != nil {
		e.MessageLost = d.Rejection.MessageLost
	}
	return e
}
