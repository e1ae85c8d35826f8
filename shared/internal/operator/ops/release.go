package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/discard"
	"github.com/siding-dlq/siding/shared/internal/strict"
	"github.com/siding-dlq/siding/shared/settings"
)

// ReleasePlan is a blocked key that an operator is about to release.
type ReleasePlan struct {
	Waiting int `json:"waiting"`
	// Letter is the ID of the letter that the key waits behind, if there is one.
	Letter string `json:"letter,omitempty"`
	// LetterIsOpen is true if that letter could still be replayed first, which would keep the order.
	LetterIsOpen bool `json:"letter_is_open"`

	stage    *Stage
	consumer settings.DeployedConsumer
	key      string
}

// PlanRelease looks up a blocked key. It changes nothing.
func (s *Stage) PlanRelease(ctx context.Context, consumer, key string) (*ReleasePlan, error) {
	c, err := s.Consumer(consumer)
	if err != nil {
		return nil, err
	}
	if !c.StrictOrder {
		return nil, fmt.Errorf("%s does not have strict_order, so none of its keys is blocked", consumer)
	}
	p := &ReleasePlan{stage: s, consumer: c, key: key}
	block, err := p.block(ctx)
	if err != nil {
		return nil, err
	}
	letters, _, err := s.findBlocking(ctx, consumer, map[string]ledger.Block{key: block})
	status := letters[block.Letter].status
	p.Waiting, p.Letter, p.LetterIsOpen = block.Waiting(), block.Letter, status == StatusOpen || status == StatusReplaying
	return p, err
}

func (p *ReleasePlan) block(ctx context.Context) (ledger.Block, error) {
	hash := ledger.HashKey(p.key)
	blocks, err := p.stage.ledgerOf(p.consumer.Name).Blocks(ctx, []string{hash})
	if err == nil && !blocks[hash].IsActive() {
		err = fmt.Errorf("key %q of %s is not blocked: `siding status --stage %s` lists those that are", p.key, p.consumer.Name, p.stage.Name)
	}
	return blocks[hash], err
}

// Apply records who releases the key, and then asks the consumer to run its parked messages.
func (p *ReleasePlan) Apply(ctx context.Context, note string) error {
	if err := CheckNote(note); err != nil {
		return err
	}
	by, err := p.stage.Operator(ctx)
	if err != nil {
		return err
	}
	if block, err := p.block(ctx); err != nil {
		return err
	} else if block.Letter != p.Letter {
		return errors.New("the key has moved on since it was looked up, so nothing was done: run this again")
	}
	// The log has the key's hash, as a key may be personal data.
	note = strings.TrimSuffix(fmt.Sprintf("key hash %s, behind letter %s: %s", ledger.HashKey(p.key), cmp.Or(p.Letter, "none"), note), ": ")
	if err := p.stage.ledgerOf(p.consumer.Name).LogRelease(ctx, Action{Kind: ledger.ActionRelease, By: by, At: time.Now().UTC(), Note: note}); err != nil {
		return fmt.Errorf("record the release, which was not sent: %w", err)
	}
	// The request names the letter. Otherwise, if it were delivered twice, it could also release the key from its next letter.
	request := strict.ReleaseRequest(p.key, cmp.Or(p.Letter, handoff.AnyLetter), time.Now())
	if err := p.stage.senderOf(p.consumer).SendEnvelopes(ctx, []handoff.Envelope{request}, time.Now())[0]; err != nil {
		return fmt.Errorf("send the release, which may not have arrived; see `siding status`: %w", err)
	}
	return nil
}

// isStrict reports whether a deployed consumer has strict_order.
func (s *Stage) isStrict(consumer string) bool {
	c, _ := s.Consumer(consumer) // a removed consumer has no keys to release
	return c.StrictOrder
}

// releaseTimeout is how long a discard may continue after an interrupt, in order to release its keys.
const releaseTimeout = 30 * time.Second

// releaseDiscarded releases the keys that the given letters block. It acts only on letters that are now discarded.
func (s *Stage) releaseDiscarded(ctx context.Context, consumer string, letters []*storedCopy) (released int, err error) {
	if !s.isStrict(consumer) {
		return 0, nil
	}
	defer func() {
		if err != nil {
			released, err = 0, fmt.Errorf("keys of %s may still wait behind discarded letters, so run this discard again: %w", consumer, err)
		}
	}()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	c, _ := s.Consumer(consumer)
	return discard.Release(ctx, s.ledgerOf(consumer), s.senderOf(c), forDiscard(letters), time.Now)
}
