// Package handoff sends and opens the documents that Siding itself puts on SQS: letters for the
// DLQ and envelopes for the retry queue. A message that is too big to fit in its document is
// spilled: stored in S3 and replaced by a pointer.
package handoff

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// Kind is a type of document.
type Kind string

// The kinds of document.
const (
	KindLetter   Kind = "letter"
	KindEnvelope Kind = "envelope"
)

const (
	kindAttribute = "siding"
	// An envelope that has Followers or Strict set gets version 2, so that an older release refuses it. That release does not
	// know these fields, and would otherwise run the first record and delete the rest.
	plainVersion    = 1
	envelopeVersion = 2
)

// KindOf returns the kind that a record's attribute claims. Any producer can set that attribute,
// so trust it only for a record that cannot have come from the source queue.
func KindOf(r *sqsio.Record) Kind {
	// SNS adds this attribute to a producer's message that it could not deliver, and sends the message straight to the DLQ.
	if _, undelivered := r.MessageAttributes["ErrorCode"]; undelivered {
		return ""
	}
	return Kind(r.Attribute(kindAttribute))
}

// Envelope is a message on the retry queue, with its history.
type Envelope struct {
	// Replay is n for the nth replay of the message, and otherwise 0.
	Replay int `json:"replay,omitempty"`
	// UnknownAt is set on the replay of a letter whose reason is letter.Unknown. It is the time when Once refused the message.
	// The replay is allowed to repeat any run that began by that time.
	UnknownAt time.Time `json:"unknown_at,omitzero"`
	// Born is when the message was sent or replayed.
	Born    time.Time       `json:"born"`
	History retry.History   `json:"history,omitzero"`
	Message message.Message `json:"message"`
	// MessageLost is set if Message is only a stub, because its spill was lost. See letter.Letter.MessageLost.
	MessageLost string `json:"message_lost,omitempty"`
	// Suspect is set on a message from an invocation that never answered.
	Suspect bool `json:"suspect,omitempty"`
	// KeyLock is set on the last of a key's envelopes that were diverted together. The lock is released when that envelope is
	// finished. A replay has no key lock.
	KeyLock ledger.KeyLock `json:"hold,omitzero"`
	// Followers are the next records with the same key, in order. A follower's own Followers and KeyLock are empty. This
	// envelope's lock is released after its last follower is finished.
	Followers []Envelope `json:"followers,omitempty"`
	// Tally counts the followers in the key's earlier envelopes.
	Tally ledger.Tally `json:"tally,omitzero"`
	// Strict is set by a consumer with strict_order, and by an operator who releases one of its keys.
	Strict Strict `json:"strict,omitzero"`
}

// Strict marks a message that was parked behind a dead letter, or a request to release a key.
type Strict struct {
	// Release, if set, is a letter's ID. It turns the envelope into a request to release Message.Key, if that letter is
	// blocking the key. With AnyLetter, the key is released whichever letter blocks it. The message does not run.
	Release string `json:"release,omitempty"`
	// Epoch and Number give a parked message's position. See ledger.Block.
	Epoch  string `json:"epoch,omitempty"`
	Number int64  `json:"number,omitempty"`
	// Parked messages are sent to the retry queue in sets, and Objects is set only on the last message of a set. It lists the
	// S3 objects that the set came from. Each object is identified by the number of its first message.
	Objects []int64 `json:"objects,omitempty"`
	// Erased is set with Objects. It counts the erased messages that follow this one in those objects.
	Erased int64 `json:"erased,omitempty"`
}

// AnyLetter is the value of Strict.Release that releases a key no matter which letter blocks it.
const AnyLetter = "*"

// IsZero reports whether the message is an ordinary one.
func (s Strict) IsZero() bool { return s.Release == "" && s.Epoch == "" }

func (e Envelope) stored() *storedEnvelope {
	if len(e.Followers) > 0 || !e.Strict.IsZero() {
		return &storedEnvelope{Version: envelopeVersion, Envelope: e}
	}
	return &storedEnvelope{Version: plainVersion, Envelope: e}
}

type storedEnvelope struct {
	Version int `json:"version"`
	Envelope
	spilled
}

type storedLetter struct {
	letter.Letter
	spilled
}

// ErrNotDocument means that a body is not the expected kind of document.
var ErrNotDocument = errors.New("not one of Siding's documents")

// NewerError means that a document has a format that only a later release can read.
type NewerError struct {
	Kind Kind
	// Version is the document's format version. Newest is the highest version that this release reads.
	Version, Newest int
}

func (e *NewerError) Error() string {
	return fmt.Sprintf("%s has format version %d and this release reads up to %d", e.Kind, e.Version, e.Newest)
}

// whyUnreadable returns a NewerError or ErrNotDocument. It decodes the version alone, because a newer
// format may have changed any other field.
func whyUnreadable(body string, kind Kind, newest int) error {
	var head struct {
		Version int `json:"version"`
	}
	if json.Unmarshal([]byte(body), &head) == nil && head.Version > newest {
		return &NewerError{Kind: kind, Version: head.Version, Newest: newest}
	}
	return ErrNotDocument
}

func parseEnvelope(body string) (storedEnvelope, error) {
	var stored storedEnvelope
	err := json.Unmarshal([]byte(body), &stored)
	if err != nil || stored.Version < 1 || stored.Version > envelopeVersion || stored.Message.ID == "" || len(stored.Followers) >= settings.MaxPack {
		return storedEnvelope{}, whyUnreadable(body, KindEnvelope, envelopeVersion)
	}
	return stored, nil
}

// OpenEnvelope reads an envelope, and fetches its message if that was spilled. If the error is
// ErrSpillLost, the rest of the envelope is still returned.
func (s Spills) OpenEnvelope(ctx context.Context, body string) (Envelope, error) {
	stored, err := parseEnvelope(body)
	if err != nil {
		return Envelope{}, err
	}
	if err = s.fetch(ctx, stored.spilled, &stored.Message); errors.Is(err, ErrSpillLost) {
		stored.MessageLost = err.Error()
	}
	return stored.Envelope, err
}

// KeyLockOf returns an envelope's key lock, even if the envelope's format is too new. It returns zero if it cannot read a lock.
func KeyLockOf(body string) ledger.KeyLock {
	var envelope struct {
		KeyLock ledger.KeyLock `json:"hold"`
	}
	if json.Unmarshal([]byte(body), &envelope) != nil {
		return ledger.KeyLock{}
	}
	return envelope.KeyLock
}

// OpenLetter is like OpenEnvelope, but reads a letter.
func (s Spills) OpenLetter(ctx context.Context, body string) (letter.Letter, error) {
	var stored storedLetter
	if json.Unmarshal([]byte(body), &stored) != nil || stored.Check() != nil || stored.Consumer != s.Consumer {
		return letter.Letter{}, whyUnreadable(body, KindLetter, letter.Version)
	}
	err := s.fetch(ctx, stored.spilled, &stored.Message)
	return stored.Letter, err
}
