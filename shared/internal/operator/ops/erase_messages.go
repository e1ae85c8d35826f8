package ops

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// eraseMessages deletes the spills or parked objects that hold an erased message. It returns how many
// objects match the filter but stay, because a message that has yet to run may need them.
func (p *ErasePlan) eraseMessages(ctx context.Context, prefix string, decode func([]byte) ([]message.Message, error)) (int, error) {
	var kept atomic.Int64
	err := p.objects.walk(ctx, prefix, func(v blobstore.Version, data []byte) (bool, error) {
		messages, err := decode(data)
		if err != nil {
			return false, &archive.DamagedError{Key: v.Key, Err: err}
		}
		consumer, _, _ := strings.Cut(strings.TrimPrefix(v.Key, prefix), "/")
		erased := slices.ContainsFunc(messages, func(m message.Message) bool { return p.erases(consumer, m) })
		matches := erased || slices.ContainsFunc(messages, func(m message.Message) bool { return p.wouldSelect(consumer, m) })
		switch {
		// A spill has one message. A parked object has several, which are numbered and cannot be taken out.
		case matches && !v.IsCurrent(), erased && prefix == settings.SpillsPrefix:
			return false, p.objects.bucket.Remove(ctx, v)
		case matches:
			kept.Add(1)
		}
		return true, nil
	})
	return int(kept.Load()), err
}

// erases reports whether m is one of the plan's messages, or a copy or notice of one.
func (p *ErasePlan) erases(consumer string, m message.Message) bool {
	related := append(p.parentsOf(consumer, m.Origin), p.canonical(identity{consumer, m.ID}))
	return slices.ContainsFunc(related, func(id identity) bool { return p.messages[id] != nil })
}

// wouldSelect reports whether the filter selects m by its content alone.
func (p *ErasePlan) wouldSelect(consumer string, m message.Message) bool {
	f := p.filter
	if !p.isByContent() || len(f.Errors) > 0 || !p.inScope(consumer) || (f.Key != "" && f.Key != m.Key) {
		return false
	}
	matches, _ := f.matchesMessage(m)
	return matches
}

func messagesOfSpill(data []byte) ([]message.Message, error) {
	messages := make([]message.Message, 1)
	return messages, messages[0].UnmarshalJSON(data)
}

func messagesOfParked(data []byte) (messages []message.Message, _ error) {
	var parked struct{ Envelopes []handoff.Envelope }
	err := json.Unmarshal(data, &parked)
	for _, e := range parked.Envelopes {
		messages = append(messages, e.Message)
	}
	return messages, err
}
