package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/strict"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// ParkedMessage is a message that waits in S3 because its key is blocked.
type ParkedMessage struct {
	Consumer string `json:"consumer"`
	// Letter is the ID of the letter that it waits behind. It is empty once the key is released.
	Letter  string          `json:"letter,omitempty"`
	Message message.Message `json:"message"`
}

// Parked returns the parked messages that meet f, with masks applied. Each key's messages are in the order in which they would
// run.
func (v View) Parked(ctx context.Context, f Filter) (list []ParkedMessage, _ error) {
	if !f.usesOnly(FilterField.IsOfMessage) {
		return nil, errors.New("a parked message has not failed, so only its consumer, key, attributes and body can select it")
	}
	if _, err := v.Stage.Consumer(f.Consumer); err != nil && f.Consumer != "" {
		return nil, err
	}
	for _, c := range v.Stage.Consumers {
		if !c.StrictOrder || cmp.Or(f.Consumer, c.Name) != c.Name {
			continue
		}
		err := v.Stage.orderOf(c.Name).EachParked(ctx, func(b ledger.Block, m message.Message) {
			if matches, unsearched := f.matchesMessage(m); matches {
				masked, _ := v.Mask(Letter{Letter: letter.Letter{Consumer: c.Name, ID: m.ID, Message: m}})
				list = append(list, ParkedMessage{c.Name, b.Letter, masked.Message})
			} else if unsearched && f.Unsearched != nil {
				*f.Unsearched++
			}
		})
		if err != nil {
			return nil, fmt.Errorf("read the parked messages of %s: %w", c.Name, err)
		}
	}
	slices.SortStableFunc(list, func(a, b ParkedMessage) int {
		return cmp.Or(cmp.Compare(a.Consumer, b.Consumer), cmp.Compare(a.Message.Key, b.Message.Key), cmp.Compare(a.Letter, b.Letter))
	})
	return list, nil
}

// orderOf returns a strict.Order for a consumer's blocked keys. It has no SQS client, so it cannot send messages.
func (s *Stage) orderOf(consumer string) *strict.Order {
	return &strict.Order{Ledger: s.ledgerOf(consumer), Sender: handoff.Sender{Spills: handoff.Spills{Store: s.bucket}}, Now: time.Now}
}
