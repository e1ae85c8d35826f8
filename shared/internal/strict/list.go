package strict

import (
	"context"

	"github.com/siding-dlq/siding/shared/message"
)

// Parked returns the messages that wait behind the consumer's letters, each key's in order.
func (o *Order) Parked(ctx context.Context) (messages []message.Message, err error) {
	blocks, err := o.Ledger.ActiveBlocks(ctx)
	if err != nil {
		return nil, err
	}
	for hash, block := range blocks {
		k := Key{Order: o, hash: hash, block: block}
		for number := block.Oldest; number < block.Tail; {
			stored, err := k.read(ctx, number)
			if err != nil {
				return nil, err
			}
			for _, e := range stored {
				if number >= block.Head { // those before it have run
					messages = append(messages, e.Message)
				}
				number++
			}
		}
	}
	return messages, nil
}
