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
	// Naming the letter keeps a repeated request from also passing over the key's next letter.
	request := strict.ReleaseRequest(p.key, cmp.Or(p.Letter, handoff.AnyLetter), time.Now())
	if err := p.stage.sendReleases(ctx, p.consumer, request); err != nil {
		return fmt.Errorf("send the release, which may not have arrived; see `siding status`: %w", err)
	}
	return nil
}

func (s *Stage) sendReleases(ctx context.Context, c settings.DeployedConsumer, requests ...handoff.Envelope) error {
	return cmp.Or(s.senderOf(c).SendEnvelopes(ctx, requests, time.Now())...)
}

// isStrict reports whether a deployed consumer has strict_order.
func (s *Stage) isStrict(consumer string) bool {
	c, _ := s.Consumer(consumer) // a removed consumer has no keys to release
	return c.StrictOrder
}

// releaseTimeout is how long a discard that was interrupted may go on, to release its keys.
const releaseTimeout = 30 * time.Second

// releaseDiscarded releases the keys that wait behind any of one consumer's letters, if the ledger
// now says that the letter is discarded.
//
// The status is written first. If the release came first and the write then failed, an open letter
// would have been overtaken. This way the key only waits, until the discard is run again.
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
	l, hashes := s.ledgerOf(consumer), make([]string, len(letters))
	for i, c := range letters {
		hashes[i] = ledger.HashKey(c.head.Key)
	}
	blocks, err := l.Blocks(ctx, hashes)
	if err != nil {
		return 0, err
	}
	blocking := map[string]ledger.Failure{}
	for i, c := range letters {
		if blocks[hashes[i]].Letter == c.head.ID {
			blocking[c.head.ID] = c.failure
		}
	}
	if len(blocking) == 0 {
		return 0, nil
	}
	records, err := l.Records(ctx, blocking)
	if err != nil {
		return 0, err
	}
	var requests []handoff.Envelope
	for _, c := range letters {
		if _, blocks := blocking[c.head.ID]; blocks {
			if status, _ := records[c.head.ID].StatusOf(c.failure, time.Now()); status == StatusDiscarded {
				requests = append(requests, strict.ReleaseRequest(c.head.Key, c.head.ID, time.Now()))
			}
		}
	}
	c, _ := s.Consumer(consumer)
	return len(requests), s.sendReleases(ctx, c, requests...)
}
