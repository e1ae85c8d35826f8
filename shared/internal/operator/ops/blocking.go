package ops

import (
	"context"
	"fmt"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// Blocking counts keys that wait behind a letter, under strict_order, and their parked messages.
type Blocking struct{ Keys, Parked int }

func (b *Blocking) add(block ledger.Block) {
	if block.Letter != "" {
		b.Keys, b.Parked = b.Keys+1, b.Parked+block.Waiting()
	}
}

// String gives the counts as a noun phrase.
func (b Blocking) String() string {
	return fmt.Sprintf("%s, with %s", Plural(b.Keys, "key"), Plural(b.Parked, "parked message"))
}

// BlockingOf counts a consumer's blocked keys, or every consumer's if the name is "". It leaves out consumers with none.
func (s *Stage) BlockingOf(ctx context.Context, consumer string) (map[string]Blocking, error) {
	counts := map[string]Blocking{}
	for _, c := range s.Consumers {
		if !c.StrictOrder || (consumer != "" && consumer != c.Name) {
			continue
		}
		blocks, err := s.activeBlocks(ctx, c.Name)
		if err != nil {
			return counts, err
		}
		var count Blocking
		for _, block := range blocks {
			count.add(block)
		}
		if count.Keys > 0 {
			counts[c.Name] = count
		}
	}
	return counts, nil
}

func (s *Stage) activeBlocks(ctx context.Context, consumer string) (map[string]ledger.Block, error) {
	blocks, err := s.ledgerOf(consumer).ActiveBlocks(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the blocked keys of %s: %w", consumer, err)
	}
	return blocks, nil
}

// BlockedBy counts what waits behind a letter. Keys is 1 if the letter blocks its key, and 0 otherwise.
func (s *Stage) BlockedBy(ctx context.Context, l Letter) (count Blocking, _ error) {
	if !s.isStrict(l.Consumer) {
		return count, nil
	}
	hash := ledger.HashKey(l.Message.Key)
	blocks, err := s.ledgerOf(l.Consumer).Blocks(ctx, []string{hash})
	if blocks[hash].Letter == l.ID {
		count.add(blocks[hash])
	}
	return count, err
}

// StillBlocked returns how many keys were blocked by the selection's letters when they were selected. It also counts how many of
// those keys are blocked now, by any letter.
func (s *Stage) StillBlocked(ctx context.Context, selection Selection) (before int, now Blocking, _ error) {
	for consumer, hashes := range selection.blockedKeys {
		blocks, err := s.ledgerOf(consumer).Blocks(ctx, hashes)
		if err != nil {
			return 0, Blocking{}, fmt.Errorf("read the blocked keys of %s: %w", consumer, err)
		}
		before += len(hashes)
		for _, block := range blocks {
			now.add(block)
		}
	}
	return before, now, nil
}

// blocksBehind maps each letter that blocks its key to the key's block.
type blocksBehind map[*storedCopy]ledger.Block

// findBlocksBehind finds the keys that are blocked by the letters for which pick is true.
func (s *Stage) findBlocksBehind(ctx context.Context, letters letterList, pick func(*storedCopy) bool) (_ blocksBehind, err error) {
	if !slices.ContainsFunc(s.ConsumerNames(), s.isStrict) {
		return nil, nil
	}
	behind, active := blocksBehind{}, map[string]map[string]ledger.Block{}
	for c := range letters.all {
		if !pick(c) {
			continue
		}
		consumer := c.head.Consumer
		blocks, read := active[consumer]
		if !read && s.isStrict(consumer) {
			if blocks, err = s.activeBlocks(ctx, consumer); err != nil {
				return nil, err
			}
		}
		if active[consumer] = blocks; len(blocks) == 0 {
			continue
		}
		if block := blocks[ledger.HashKey(c.head.Key)]; block.Letter == c.head.ID {
			behind[c] = block
		}
	}
	return behind, nil
}

// count counts the blocks behind the letters for which pick is true.
func (b blocksBehind) count(pick func(*storedCopy) bool) (count Blocking) {
	for c, block := range b {
		if pick(c) {
			count.add(block)
		}
	}
	return count
}

func (b blocksBehind) hashes() map[string][]string {
	hashes := map[string][]string{}
	for c := range b {
		hashes[c.head.Consumer] = append(hashes[c.head.Consumer], ledger.HashKey(c.head.Key))
	}
	return hashes
}
