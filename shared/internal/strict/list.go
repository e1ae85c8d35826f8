package strict

import (
	"context"
	"errors"
	"io/fs"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/message"
)

// EachParked visits the messages that are parked and have not run. Messages with the same key are visited in order.
func (o *Order) EachParked(ctx context.Context, visit func(ledger.Block, message.Message)) error {
	blocks, err := o.Ledger.ActiveBlocks(ctx)
	if err != nil {
		return err
	}
	for hash, block := range blocks {
		k := Key{Order: o, hash: hash, block: block}
		if _, err := k.eachWaiting(ctx, func(m message.Message) { visit(k.block, m) }); err != nil {
			return err
		}
	}
	return nil
}

// eachWaiting visits the key's messages that have not run, and counts those that were erased.
func (k *Key) eachWaiting(ctx context.Context, visit func(message.Message)) (erased int, _ error) {
	for number := k.block.Oldest; number < k.block.Tail; {
		stored, err := k.read(ctx, number)
		if was := k.block; errors.Is(err, fs.ErrNotExist) && k.reload(ctx) == nil {
			// The consumer deletes an object once its messages have run.
			if k.block.Epoch != was.Epoch {
				break
			} else if k.block.Oldest > number {
				number = k.block.Oldest
				continue
			}
		}
		if err != nil {
			return erased, err
		}
		for _, e := range stored {
			if number >= k.block.Head && e == nil {
				erased++
			} else if number >= k.block.Head {
				visit(e.Message)
			}
			number++
		}
	}
	return erased, nil
}

// NoteErased updates a blocked key's row with how many of its parked messages are erased, and whether its letter is. `siding
// status` shows this. The block argument is the row as the caller read it.
func (o *Order) NoteErased(ctx context.Context, hash string, block ledger.Block, letterErased bool) error {
	k := Key{Order: o, hash: hash, block: block}
	parked, err := k.eachWaiting(ctx, func(message.Message) {})
	if err != nil {
		return err
	}
	return k.change(ctx, func(b *ledger.Block) bool {
		b.Erased = ledger.BlockErasure{Behind: block.Letter, Letter: letterErased || b.LetterIsErased(), Parked: parked}
		return b.Letter == block.Letter && b.Head == block.Head
	})
}
