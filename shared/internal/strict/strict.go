// Package strict makes an ordering key wait behind its dead letter, for a consumer with strict_order.
//
// Before a message is dead-lettered, its key is blocked by a ledger row. The key's later
// messages are then parked in S3 and acknowledged, so they can outlast any queue's retention.
//
// A request on the retry queue releases a key. The request is sent when the letter's replay is handled, or when an operator
// discards the letter. The parked messages then go to the retry queue, a few at a time. Each also stays in S3 until it has run.
// So if one of them is dead-lettered too, it is safe to drop the later messages from the queue. New messages for the key are
// parked until every parked message has run.
//
// A message from any queue can block a key or be parked. Only a message on the retry queue can make any other change to the
// key's row. The key's FIFO group on that queue keeps those changes in order.
package strict

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// Order is a consumer's access to its blocked keys.
type Order struct {
	Ledger ledger.Ledger
	Sender handoff.Sender
	Now    func() time.Time
}

// Key is one ordering key in one invocation. It is not safe for concurrent use.
type Key struct {
	*Order
	key, hash string
	block     ledger.Block
	// next is one more than the number of the last parked message that finished in this invocation.
	next int64
}

// Load reads the ledger's state for the given keys, with one call for every hundred. It returns a Key for each.
func (o *Order) Load(ctx context.Context, keys []string) ([]*Key, error) {
	loaded, hashes := make([]*Key, len(keys)), make([]string, len(keys))
	for i, key := range keys {
		hashes[i] = ledger.HashKey(key)
	}
	blocks, err := o.Ledger.Blocks(ctx, hashes)
	for i, key := range keys {
		loaded[i] = &Key{Order: o, key: key, hash: hashes[i], block: blocks[hashes[i]]}
	}
	return loaded, err
}

// Name returns the key itself.
func (k *Key) Name() string { return k.key }

// Action is what strict_order requires for a message, before the engine does anything else with it.
type Action int

// The actions.
const (
	Run     Action = iota // treat it as any consumer would
	Park                  // call Key.Park
	Drop                  // acknowledge it: it is a copy of a parked or finished message
	Release               // call Key.Release
	Skip                  // finish it without a run: it is a copy of the released letter's message
)

// ActionFor returns what must be done with e's message, which may have come from the retry queue or from the source.
func (k *Key) ActionFor(e handoff.Envelope) Action {
	b := k.block
	stillParked := e.Strict.Epoch == b.Epoch && e.Strict.Epoch != "" && e.Strict.Number >= b.Head
	switch {
	case k.LetterToRelease(e) != "":
		return Release
	case e.Replay > 0 || (k.waitsBehind(e.Message) && !stillParked): // its letter may not have been sent yet
		return Run
	case e.Strict.Epoch != "" && (e.Strict.Epoch != b.Epoch || b.Letter != "" || e.Strict.Number < max(b.Head, k.next)):
		return Drop
	case stillParked && e.Message.ID == b.Released:
		return Skip
	case e.Strict.Epoch == "" && b.IsActive():
		return Park
	default:
		return Run
	}
}

func (k *Key) waitsBehind(m message.Message) bool {
	return k.block.Letter != "" && (m.ID == k.block.Letter || m.Origin.CopyOf == k.block.Letter)
}

// NeedsLetter reports whether an earlier delivery of e's message blocked the key. If so, the message must not be discarded.
// That delivery may have ended before it sent the letter, and without a letter nothing would release the key.
func (k *Key) NeedsLetter(e handoff.Envelope) bool { return e.Replay == 0 && k.waitsBehind(e.Message) }

// maxKeyBytes is how much of a key the ledger row stores, for display.
const maxKeyBytes = 200

// Block makes the key wait behind a message. Call it before sending the message's letter.
func (k *Key) Block(ctx context.Context, e handoff.Envelope) error {
	if closed, err := k.isClosed(ctx, e); err != nil {
		return err
	} else if closed {
		return k.Finish(ctx, e, false)
	}
	return k.change(ctx, func(b *ledger.Block) bool {
		if b.Letter == e.Message.ID || (b.Letter != "" && !k.waitsBehind(e.Message)) {
			return false
		}
		if !b.IsActive() {
			k.next = 0
			b.Epoch, b.Key = strings.ToLower(rand.Text()[:12]), strings.ToValidUTF8(k.key[:min(len(k.key), maxKeyBytes)], "?")
		}
		if b.Head = max(b.Head, k.next); e.Strict.Epoch == b.Epoch {
			b.Head = max(b.Head, e.Strict.Number+1)
		}
		b.Letter, b.Since = e.Message.ID, k.Now().UTC()
		return true
	})
}

// isClosed reports whether the message already has a letter for this failure that is resolved or discarded. That can happen if
// the message is delivered twice. The key must not be blocked then, because nothing would release it.
func (k *Key) isClosed(ctx context.Context, e handoff.Envelope) (bool, error) {
	if k.block.Letter != "" {
		return false, nil // the key is already blocked, so a release is still to come
	}
	failure := ledger.FailureOf(letter.Letter{Replay: e.Replay, History: e.History.Runs, FailedAt: k.Now()})
	records, err := k.Ledger.Records(ctx, map[string]ledger.Failure{e.Message.ID: failure})
	status, _ := records[e.Message.ID].StatusOf(failure, k.Now())
	return status == ledger.StatusResolved || status == ledger.StatusDiscarded, err
}

// Finish lets a key move on after a message was handled or discarded. It may request the key's release,
// or send more parked messages. If Finish fails, the message must not be acknowledged.
func (k *Key) Finish(ctx context.Context, e handoff.Envelope, handled bool) error {
	// This may be the replay of a parked message that a redrive policy moved to the DLQ. In that case
	// nothing else would send the remaining parked messages.
	mayHaveStopped := e.Replay > 0 && k.block.IsActive() && k.block.Letter == ""
	if (k.waitsBehind(e.Message) && handled) || mayHaveStopped {
		request := ReleaseRequest(k.key, cmp.Or(k.block.Letter, noLetter), k.Now())
		return k.Sender.SendEnvelopes(ctx, []handoff.Envelope{request}, k.Now())[0]
	}
	if !k.Pass(e) || len(e.Strict.Objects) == 0 {
		return nil
	}
	return k.advance(ctx, e.Strict)
}

// Pass notes, in memory only, that a message is finished. It reports whether the message belongs to the parked messages that
// are now being released.
func (k *Key) Pass(e handoff.Envelope) bool {
	if e.Strict.Epoch == "" || e.Strict.Epoch != k.block.Epoch || k.block.Letter != "" || e.Strict.Number < k.block.Head {
		return false
	}
	k.next = e.Strict.Number + 1
	return true
}

const (
	// A release request has a readable ID and body, because a redrive policy can turn it into a letter.
	requestID   = "release-"
	requestBody = "Replay this to release its key from the letter "
	// noLetter takes the place of a letter's ID in a request that only restarts a stalled release.
	noLetter = "(none)"
)

// ReleaseRequest returns the envelope that asks to release a key from a letter. The letterID may be handoff.AnyLetter.
func ReleaseRequest(key, letterID string, now time.Time) handoff.Envelope {
	m := message.Message{ID: requestID + rand.Text(), Key: key, Body: requestBody + letterID, Origin: message.Origin{SentAt: now.UTC()}}
	return handoff.Envelope{Born: now.UTC(), Message: m, Strict: handoff.Strict{Release: letterID}}
}

// IsRequest reports whether m is the message of a ReleaseRequest. Every other message has an Origin.Source.
func IsRequest(m message.Message) bool {
	return m.Origin.Source == "" && strings.HasPrefix(m.ID, requestID) && strings.HasPrefix(m.Body, requestBody)
}

// LetterToRelease returns the letter ID to pass to Release, if e is a release request or a replayed one. Otherwise it returns
// "".
func (k *Key) LetterToRelease(e handoff.Envelope) string {
	if e.Replay == 0 || !IsRequest(e.Message) {
		return e.Strict.Release
	}
	letterID := strings.TrimPrefix(e.Message.Body, requestBody)
	if letterID == handoff.AnyLetter && k.block.Since.After(e.Message.Origin.SentAt) {
		return noLetter // a newer letter blocks the key, and the operator had not seen it
	}
	return letterID
}

// maxTries is how many times a write is tried when it conflicts with other processes' writes.
const maxTries = 5

// change applies edit to the key's row and writes it, unless edit returns false.
func (k *Key) change(ctx context.Context, edit func(*ledger.Block) bool) error {
	for range maxTries {
		b := k.block
		if !edit(&b) {
			return nil
		}
		b, err := k.Ledger.SaveBlock(ctx, k.hash, b, k.Now())
		if err == nil {
			k.block = b
		}
		if !errors.Is(err, ledger.ErrConflict) {
			return err
		}
		if err := k.reload(ctx); err != nil {
			return err
		}
	}
	return fmt.Errorf("update a blocked key: %w", ledger.ErrConflict)
}

func (k *Key) reload(ctx context.Context) error {
	blocks, err := k.Ledger.Blocks(ctx, []string{k.hash})
	if err == nil {
		k.block = blocks[k.hash]
	}
	return err
}
