package strict

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// parked is an S3 object that holds messages which were parked together. An erased message stays in the
// list as nil, so that the others keep their numbers.
type parked struct {
	Version   int                 `json:"version"`
	Envelopes []*handoff.Envelope `json:"envelopes"`
}

// An object that has an erased message gets erasedVersion. An older consumer then refuses the object, instead of running an
// empty message.
const parkedVersion, erasedVersion = 1, 2

// EncodeParked returns an object that holds the envelopes. A nil envelope stands for an erased message.
func EncodeParked(envelopes []*handoff.Envelope) ([]byte, error) {
	if slices.Contains(envelopes, nil) {
		return message.Marshal(parked{erasedVersion, envelopes})
	}
	return message.Marshal(parked{parkedVersion, envelopes})
}

// DecodeParked is the reverse of EncodeParked.
func DecodeParked(data []byte) ([]*handoff.Envelope, error) {
	var p parked
	if json.Unmarshal(data, &p) != nil || p.Version < parkedVersion || p.Version > erasedVersion || len(p.Envelopes) == 0 {
		return nil, fmt.Errorf("it does not hold parked messages of a format version up to %d", erasedVersion)
	}
	return p.Envelopes, nil
}

// objectKey returns the S3 key of the object whose first message has the given number.
func (k *Key) objectKey(epoch string, first int64) string {
	return fmt.Sprintf("%s%s/%s-%012d.json", settings.ParkedPrefixOf(k.Ledger.Consumer), k.hash, epoch, first)
}

func (k *Key) read(ctx context.Context, first int64) ([]*handoff.Envelope, error) {
	key := k.objectKey(k.block.Epoch, first)
	data, err := k.Sender.Spills.Store.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	envelopes, err := DecodeParked(data)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", key, err)
	}
	return envelopes, nil
}

// Park stores messages behind the key's other parked messages. It returns a count n, meaning that the first n envelopes are now
// stored. If the key has just been freed, it returns 0 and no error.
func (k *Key) Park(ctx context.Context, envelopes []handoff.Envelope) (stored int, err error) {
	for range maxTries {
		if !k.block.IsActive() || stored == len(envelopes) {
			return stored, nil
		}
		var written []*handoff.Envelope
		for i := stored; i < len(envelopes); i++ {
			written = append(written, &envelopes[i])
		}
		data, err := EncodeParked(written)
		if err != nil {
			return stored, err
		}
		was := k.block
		key := k.objectKey(was.Epoch, was.Tail)
		if err = k.Sender.Spills.Store.Create(ctx, key, data); errors.Is(err, fs.ErrExist) {
			// An earlier try wrote this object but did not add it to the row. Add it now.
			written, err = k.read(ctx, was.Tail)
		}
		if err != nil {
			return stored, err
		}
		err = k.change(ctx, func(b *ledger.Block) bool {
			unchanged := b.Epoch == was.Epoch && b.Tail == was.Tail
			b.Tail += int64(len(written))
			return unchanged
		})
		switch {
		case err != nil:
			return stored, err
		case k.block.Epoch != was.Epoch:
			_ = k.Sender.Spills.Store.Delete(ctx, key) // nothing will read it
		default:
			stored += countWritten(envelopes[stored:], written)
		}
	}
	return stored, fmt.Errorf("park messages: %w", ledger.ErrConflict)
}

// countWritten returns how many of the leading envelopes are also in written.
func countWritten(envelopes []handoff.Envelope, written []*handoff.Envelope) (n int) {
	ids := make(map[string]bool, len(written))
	for _, e := range written {
		if e != nil {
			ids[e.Message.ID] = true
		}
	}
	for n < len(envelopes) && ids[envelopes[n].Message.ID] {
		n++
	}
	return n
}

// Release starts running the key's parked messages, if the key is blocked by the given letter. It also restarts an earlier
// release that has stalled. A release stalls if a redrive policy moves one of its messages to the DLQ.
func (k *Key) Release(ctx context.Context, letterID string) error {
	if b := k.block; !b.IsActive() || (b.Letter != letterID && b.Letter != "" && letterID != handoff.AnyLetter) {
		return nil
	}
	head := max(k.block.Head, k.next)
	return k.sendFrom(ctx, k.block.Oldest, head, func(b *ledger.Block) {
		if b.Letter == letterID {
			b.Released = letterID
		}
		b.Letter, b.Head = "", head
	})
}

// advance sends the next set of parked messages, once the last message of the previous set has finished.
func (k *Key) advance(ctx context.Context, last handoff.Strict) error {
	next := last.Number + 1 + last.Erased
	if err := k.sendFrom(ctx, next, next, func(b *ledger.Block) { b.Head, b.Oldest = next, next }); err != nil {
		return err
	}
	for _, first := range last.Objects {
		_ = k.Sender.Spills.Store.Delete(ctx, k.objectKey(last.Epoch, first)) // a leftover is never read
	}
	return nil
}

// sendFrom sends parked messages to the retry queue, starting with message number head, and then applies edit to the key's row.
// It reads S3 objects starting with the object whose first message number is oldest. If no message is left, it frees the key.
//
// The messages are sent before the row is written. If the write fails, they are sent again and the duplicates are dropped.
func (k *Key) sendFrom(ctx context.Context, oldest, head int64, edit func(*ledger.Block)) error {
	for range maxTries {
		was := k.block
		envelopes, objects, err := k.collect(ctx, oldest, head)
		if err != nil {
			return err
		}
		if len(envelopes) > 0 {
			if err := errors.Join(k.Sender.SendEnvelopes(ctx, handoff.Pack(envelopes, k.Sender.Queues.Pack), k.Now())...); err != nil {
				return err
			}
		}
		grown := false
		err = k.change(ctx, func(b *ledger.Block) bool {
			if edit(b); len(envelopes) == 0 {
				grown, *b = b.Tail != was.Tail, b.Freed()
			}
			return !grown && k.block.Epoch == was.Epoch
		})
		if err == nil && !grown && len(envelopes) == 0 {
			for _, first := range objects {
				_ = k.Sender.Spills.Store.Delete(ctx, k.objectKey(was.Epoch, first)) // a leftover is never read
			}
		}
		if err != nil || !grown {
			return err
		}
	}
	return fmt.Errorf("release parked messages: %w", ledger.ErrConflict)
}

// collect reads the next set of parked messages. It reads whole objects until it has enough messages.
func (k *Key) collect(ctx context.Context, oldest, head int64) (envelopes []handoff.Envelope, objects []int64, err error) {
	// These limits are low because the objects are read one at a time, in the time reserved at the end of the invocation.
	const enoughMessages, enoughObjects = 100, 30
	enough := min(enoughMessages, 10*max(k.Sender.Queues.Pack, 1))
	end := oldest
	for first := oldest; first < k.block.Tail && len(envelopes) < enough && (len(envelopes) == 0 || len(objects) < enoughObjects); {
		stored, err := k.read(ctx, first)
		if err != nil {
			return nil, nil, err
		}
		objects = append(objects, first)
		for _, e := range stored {
			if e != nil && first >= head {
				e.Strict = handoff.Strict{Epoch: k.block.Epoch, Number: first}
				envelopes = append(envelopes, *e)
			}
			first++
		}
		end = first
	}
	if len(envelopes) > 0 {
		last := &envelopes[len(envelopes)-1].Strict
		last.Objects, last.Erased = objects, end-last.Number-1
	}
	return envelopes, objects, nil
}
