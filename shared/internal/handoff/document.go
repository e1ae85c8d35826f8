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
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/retry"
)

// Kind is a type of document.
type Kind string

// The kinds of document.
const (
	KindLetter   Kind = "letter"
	KindEnvelope Kind = "envelope"
)

const (
	kindAttribute   = "siding"
	envelopeVersion = 1
)

// KindOf returns the kind that a record's attribute claims. Any producer can set that attribute,
// so trust it only for a record that cannot have come from the source queue.
func KindOf(r *sqsio.Record) Kind {
	// SNS adds this to a producer's message that it could not deliver, and puts
	// that straight in the DLQ.
	if _, undelivered := r.MessageAttributes["ErrorCode"]; undelivered {
		return ""
	}
	return Kind(r.Attribute(kindAttribute))
}

// Envelope is a message on the retry queue, with its history.
type Envelope struct {
	// Replay is n for the nth replay of the message, and otherwise 0.
	Replay int `json:"replay,omitempty"`
	// Born is when the message was sent or replayed.
	Born    time.Time       `json:"born"`
	History retry.History   `json:"history,omitzero"`
	Message message.Message `json:"message"`
	// Suspect is set on a message from a batch that never answered.
	Suspect bool `json:"suspect,omitempty"`
	// Hold is set on the last envelope of those that were diverted together for a Kafka key. The
	// hold is released when that envelope is finished. A replay has none.
	Hold ledger.Hold `json:"hold,omitzero"`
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

// OpenEnvelope reads an envelope, and fetches its message if that was spilled. If the error is
// ErrSpillLost, the rest of the envelope is still returned.
func (s Spills) OpenEnvelope(ctx context.Context, body string) (Envelope, error) {
	var stored storedEnvelope
	err := json.Unmarshal([]byte(body), &stored)
	switch {
	case stored.Version > envelopeVersion:
		return Envelope{}, fmt.Errorf("envelope has format version %d and this release reads up to %d", stored.Version, envelopeVersion)
	case err != nil || stored.Version < 1 || stored.Message.ID == "":
		return Envelope{}, ErrNotDocument
	}
	err = s.fetch(ctx, stored.spilled, &stored.Message)
	return stored.Envelope, err
}

// OpenLetter is OpenEnvelope for a letter.
func (s Spills) OpenLetter(ctx context.Context, body string) (letter.Letter, error) {
	var stored storedLetter
	if err := json.Unmarshal([]byte(body), &stored); err != nil {
		return letter.Letter{}, ErrNotDocument
	}
	if stored.Check() != nil || stored.Consumer != s.Consumer {
		return letter.Letter{}, ErrNotDocument
	}
	err := s.fetch(ctx, stored.spilled, &stored.Message)
	return stored.Letter, err
}
