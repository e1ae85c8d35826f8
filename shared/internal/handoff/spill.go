package handoff

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"

	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// Spills is where one consumer keeps messages that are too big for SQS.
type Spills struct {
	Store    blobstore.Store
	Consumer string
}

// spilled is a document's pointer to its spill. It holds a hash and not an S3 key, so that a forged document cannot point at
// any other object.
type spilled struct {
	Spill string `json:"spill,omitempty"`
}

// ErrSpillLost means that a spill is gone or damaged, and waiting will not help.
var ErrSpillLost = errors.New("the message's copy in S3 is missing or damaged")

// spill stores a draft's message, and returns the document that points to it.
func (s Spills) spill(ctx context.Context, d draft) (string, error) {
	if err := s.put(ctx, d.spilled, d.message); err != nil {
		return "", err
	}
	body, err := message.Marshal(d.document)
	return string(body), err
}

// SpillEnvelope takes an encoded envelope and moves its message to S3. It returns the envelope, encoded again, with a pointer
// in place of the message.
func (s Spills) SpillEnvelope(ctx context.Context, body string) (string, error) {
	stored, err := parseEnvelope(body)
	if err != nil {
		return "", err
	}
	if stored.Spill != "" {
		return body, nil
	}
	return s.spill(ctx, draft{document: &stored, message: &stored.Message, spilled: &stored.spilled})
}

// maxStubKeyBytes is the longest key that a stub keeps. Even with every byte escaped, the stub then fits on any queue.
const maxStubKeyBytes = 16 << 10

// put stores m and leaves a stub in its place. The stub has the key, so that strict_order can still
// block the key if the spill is lost.
func (s Spills) put(ctx context.Context, at *spilled, m *message.Message) error {
	data, err := m.MarshalJSON()
	if err != nil {
		return err
	}
	at.Spill = hashOf(data)
	*m = message.Message{ID: m.ID, Key: m.Key, Origin: message.Origin{Source: m.Origin.Source, ARN: m.Origin.ARN, SentAt: m.Origin.SentAt}}
	if len(m.Key) > maxStubKeyBytes {
		m.Key = ""
	}
	return s.Store.Put(ctx, s.key(at.Spill), data)
}

// fetch replaces a stub with the message it stands for.
func (s Spills) fetch(ctx context.Context, at spilled, m *message.Message) error {
	if at.Spill == "" {
		return nil
	}
	if sum, err := hex.DecodeString(at.Spill); err != nil || len(sum) != sha256.Size {
		return ErrNotDocument
	}
	key := s.key(at.Spill)
	data, err := s.Store.Get(ctx, key)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && hashOf(data) != at.Spill) {
		return fmt.Errorf("%w: %s", ErrSpillLost, key)
	}
	if err != nil {
		return err
	}
	return m.UnmarshalJSON(data)
}

func (s Spills) key(hash string) string { return settings.SpillsPrefixOf(s.Consumer) + hash + ".json" }

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
