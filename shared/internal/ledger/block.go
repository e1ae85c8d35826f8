package ledger

import (
	"context"
	"maps"
	"time"

	"github.com/siding-dlq/siding/shared/settings"
)

// Block is the state of one ordering key of a consumer with strict_order. While it is
// active, the key's messages are parked in S3, where they are numbered from 0.
type Block struct {
	// Epoch is a random ID for the current period of being blocked. It is empty once the key is free.
	Epoch string `json:"epoch,omitempty"`
	// Key is the ordering key, for an operator to read. A long key is truncated.
	Key string `json:"key,omitempty"`
	// Letter is the ID of the letter that the key waits behind. It is empty while
	// the parked messages are being run.
	Letter string    `json:"letter,omitempty"`
	Since  time.Time `json:"since,omitzero"`
	// Released is the ID of the last letter that was resolved or discarded. If a duplicate of that message was also parked, the
	// duplicate must not run.
	Released string `json:"released,omitempty"`
	// Head is the number of the next parked message to run, and Tail is the number that the next parked message will get.
	Head int64 `json:"head,omitempty"`
	Tail int64 `json:"tail,omitempty"`
	// Oldest is the number of the first message in the oldest object that is still needed.
	Oldest int64 `json:"oldest,omitempty"`

	Erased BlockErasure `json:"erased,omitzero"`

	serial int64
}

// BlockErasure is what was erased while a key waited behind a letter. It no longer applies once
// the key has moved on from that letter.
type BlockErasure struct {
	Behind string `json:"behind"`
	// Letter is true if that letter was erased.
	Letter bool `json:"letter,omitempty"`
	// Parked counts the erased messages between Head and Tail.
	Parked int `json:"parked,omitempty"`
}

// LetterIsErased reports whether the key waits behind a letter that was erased.
func (b Block) LetterIsErased() bool { return b.Erased.Letter && b.Erased.Behind == b.Letter }

// IsActive reports whether the key's new messages must be parked.
func (b Block) IsActive() bool { return b.Epoch != "" }

// Waiting is how many messages are parked.
func (b Block) Waiting() int {
	if b.Erased.Behind == b.Letter {
		return int(b.Tail-b.Head) - b.Erased.Parked
	}
	return int(b.Tail - b.Head)
}

// Freed returns the state to save when the key is no longer blocked.
func (b Block) Freed() Block { return Block{serial: b.serial} }

type storedBlock struct {
	versioned
	Block
}

// freedLifetime is how long the row of a freed key stays. If the row were deleted at once, a process with a stale copy
// could write that copy back.
const freedLifetime = 24 * time.Hour

func (l Ledger) blockKey(keyHash string) Key {
	return l.shardedKey(settings.BlockRows, keyHash, keyHash)
}

// Blocks returns the state of keys, by HashKey. A key with no row is free.
func (l Ledger) Blocks(ctx context.Context, keyHashes []string) (map[string]Block, error) {
	keys := make([]Key, len(keyHashes))
	for i, hash := range keyHashes {
		keys[i] = l.blockKey(hash)
	}
	return blocksOf(l.get(ctx, keys))
}

// ActiveBlocks returns the state of every key that is not free, by HashKey.
func (l Ledger) ActiveBlocks(ctx context.Context) (map[string]Block, error) {
	blocks, err := blocksOf(l.readShards(ctx, settings.BlockRows, l.list))
	maps.DeleteFunc(blocks, func(_ string, b Block) bool { return !b.IsActive() })
	return blocks, err
}

func blocksOf(rows rowSeq) (map[string]Block, error) {
	blocks := map[string]Block{}
	err := decodeEach(rows, func(row Row, stored storedBlock) {
		stored.serial = row.Serial
		blocks[row.Sort] = stored.Block
	})
	if err != nil {
		return nil, err
	}
	return blocks, nil
}

// SaveBlock writes a block that was read and changed, and returns it as it is now stored. The
// error is ErrConflict if someone else has written it since. An active block never expires.
func (l Ledger) SaveBlock(ctx context.Context, keyHash string, b Block, now time.Time) (Block, error) {
	var expires time.Time
	if !b.IsActive() {
		expires = now.Add(freedLifetime)
	}
	b.serial++
	return b, l.advance(ctx, l.blockKey(keyHash), storedBlock{current, b}, b.serial, expires)
}
