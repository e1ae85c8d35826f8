// Package strict makes an ordering key wait behind its dead letter, for a consumer with strict_order.
//
// Before a message is dead-lettered, its key is blocked by a ledger row. The key's later
// messages are then parked in S3 and acknowledged, so they can outlast any queue's retention.
//
// A key is released by a request on the retry queue, which is sent when the letter's replay is handled
// or when an operator discards it. The parked messages then go to the retry queue a few at a time. Each
// stays in S3 until it has run. If one of them is dead-lettered too, the queued copies of the later ones
// can therefore be dropped. New messages are parked until no parked message is left.
//
// A key can be blocked, and its messages parked, from any queue. Every other change to its row is
// made by a message on the retry queue, where the key's FIFO group keeps those changes in order.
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
	// next is the number after the last parked message that has finished in this invocation.
	next int64
}

// Load reads the state of keys, in one call for each hundred. The result has a Key for each.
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

// Action is what must be done with a message before anything else.
type Action int

// The actions.
const (
	Run     Action = iota // treat it as any consumer would
	Park                  // call Key.Park
	Drop                  // acknowledge it, as it is a copy of one that is parked or finished
	Release               // call Key.Release
	Skip                  // finish it without a run, as it is a copy of the letter that was released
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

// NeedsLetter reports whether an earlier delivery blocked the key behind e's message. That delivery may
// have ended before it sent the letter, so discarding the message could leave nothing to release the key.
func (k *Key) NeedsLetter(e handoff.Envelope) bool { return e.Replay == 0 && k.waitsBehind(e.Message) }

// maxKeyBytes is how much of a key is kept for people to read.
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

// isClosed reports whether a message's letter would repeat one that is already resolved or discarded,
// as it can when the message is delivered again. Nothing would release a key from such a letter.
func (k *Key) isClosed(ctx context.Context, e handoff.Envelope) (bool, error) {
	if k.block.Letter != "" {
		return false, nil // the key waits already, and its release is still to come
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

// Pass notes that a message is finished, and reports whether it is one of the parked messages that
// are now being run. It writes nothing.
func (k *Key) Pass(e handoff.Envelope) bool {
	if e.Strict.Epoch == "" || e.Strict.Epoch != k.block.Epoch || k.block.Letter != "" || e.Strict.Number < k.block.Head {
		return false
	}
	k.next = e.Strict.Number + 1
	return true
}

const (
	// A request's message says what it is for, since a redrive policy can make a letter of it.
	requestID   = "release-"
	requestBody = "Replay this to release its key from the letter "
	// noLetter is in a request that only restarts a key's parked messages.
	noLetter = "(none)"
)

// ReleaseRequest returns the envelope that releases a key from a letter, or from handoff.AnyLetter.
func ReleaseRequest(key, letterID string, now time.Time) handoff.Envelope {
	m := message.Message{ID: requestID + rand.Text(), Key: key, Body: requestBody + letterID, Origin: message.Origin{SentAt: now.UTC()}}
	return handoff.Envelope{Born: now.UTC(), Message: m, Strict: handoff.Strict{Release: letterID}}
}

// IsRequest reports whether m is the message of a ReleaseRequest. Every other message has an Origin.Source.
func IsRequest(m message.Message) bool {
	return m.Origin.Source == "" && strings.HasPrefix(m.ID, requestID) && strings.HasPrefix(m.Body, requestBody)
}

// LetterToRelease returns the argument for Release if e is a request or the replay of one, and otherwise "".
func (k *Key) LetterToRelease(e handoff.Envelope) string {
	if e.Replay == 0 || !IsRequest(e.Message) {
		return e.Strict.Release
	}
	letterID := strings.TrimPrefix(e.Message.Body, requestBody)
	if letterID == handoff.AnyLetter && k.block.Since.After(e.Message.Origin.SentAt) {
		return noLetter // the key waits behind a letter that the operator had not seen
	}
	return letterID
}

// maxTries bounds the writes of one change when other processes write too.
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
