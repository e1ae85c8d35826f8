package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/strict"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// This file erases messages that are stored outside letters: spills, and parked messages.

// eraseSpills deletes the spills of erased messages. Other spills may match the filter but must stay, because a message that has
// yet to run may need them. It returns their keys.
func (p *ErasePlan) eraseSpills(ctx context.Context) (kept []string, _ error) {
	err := p.objects.walk(ctx, settings.SpillsPrefix, func(v blobstore.Version, data []byte) (bool, error) {
		var m message.Message
		if err := m.UnmarshalJSON(data); err != nil {
			return false, &archive.DamagedError{Key: v.Key, Err: err}
		}
		consumer, _, _ := strings.Cut(strings.TrimPrefix(v.Key, settings.SpillsPrefix), "/")
		matches, _ := p.wouldSelect(consumer, m)
		if p.erases(consumer, m) || (matches && !v.IsCurrent()) {
			return false, p.objects.bucket.Remove(ctx, v)
		}
		if matches {
			p.mu.Lock()
			defer p.mu.Unlock()
			kept = append(kept, v.Key)
		}
		return true, nil
	})
	return slices.Sorted(slices.Values(kept)), err
}

// blockedKey names an ordering key by its consumer and its hash.
type blockedKey struct{ consumer, hash string }

// walkParked visits each version of each object of parked messages.
func (p *ErasePlan) walkParked(ctx context.Context, visit func(blobstore.Version, blockedKey, []*handoff.Envelope) (done bool, _ error)) error {
	return p.objects.walk(ctx, settings.ParkedPrefix, func(v blobstore.Version, data []byte) (bool, error) {
		envelopes, err := strict.DecodeParked(data)
		if err != nil {
			return false, &archive.DamagedError{Key: v.Key, Err: err}
		}
		consumer, rest, _ := strings.Cut(strings.TrimPrefix(v.Key, settings.ParkedPrefix), "/")
		hash, _, _ := strings.Cut(rest, "/")
		return visit(v, blockedKey{consumer, hash}, envelopes)
	})
}

// surveyParked finds the parked messages that match the filter, and counts those that could not be searched.
func (p *ErasePlan) surveyParked(ctx context.Context) (unsearched int, _ error) {
	err := p.walkParked(ctx, func(v blobstore.Version, key blockedKey, envelopes []*handoff.Envelope) (bool, error) {
		for _, e := range envelopes {
			if e == nil || !v.IsCurrent() || p.erases(key.consumer, e.Message) {
				continue
			}
			matches, unsure := p.wouldSelect(key.consumer, e.Message)
			p.mu.Lock()
			if matches {
				p.parked[identity{key.consumer, e.Message.ID}] = true
			} else if unsure {
				unsearched++
			}
			p.mu.Unlock()
		}
		return false, nil
	})
	return unsearched, err
}

// eraseParked takes the plan's messages out of the parked objects, and deletes each old version that
// has a match. Like eraseLetters, it repeats until a pass changes nothing. It counts the matching
// messages that stay.
func (p *ErasePlan) eraseParked(ctx context.Context) (kept int, _ error) {
	for range maxSweeps {
		changed, staying := false, map[identity]bool{}
		err := p.walkParked(ctx, func(v blobstore.Version, key blockedKey, envelopes []*handoff.Envelope) (bool, error) {
			erased, stay := p.takeOut(v, key.consumer, envelopes)
			p.mu.Lock()
			for _, id := range stay {
				staying[id] = true
			}
			if changed = changed || erased; erased && v.IsCurrent() {
				p.erasedKeys[key] = true
			}
			p.mu.Unlock()
			if !erased {
				return stay == nil, nil
			}
			if !v.IsCurrent() {
				return false, p.objects.remove(ctx, v)
			}
			data, err := strict.EncodeParked(envelopes)
			if err != nil {
				return false, err
			}
			return false, p.objects.bucket.Replace(ctx, v, data)
		})
		if err != nil || !changed {
			return len(staying), err
		}
	}
	return 0, fmt.Errorf("copies of the messages keep arriving under %s", settings.ParkedPrefix)
}

// takeOut sets the envelopes that are to be erased to nil, and returns the matching messages that stay.
func (p *ErasePlan) takeOut(v blobstore.Version, consumer string, envelopes []*handoff.Envelope) (erased bool, stay []identity) {
	for i, e := range envelopes {
		if e == nil {
			continue
		}
		id := identity{consumer, e.Message.ID}
		matches, _ := p.wouldSelect(consumer, e.Message)
		if p.erases(consumer, e.Message) || (matches && !v.IsCurrent()) || (p.withParked && p.parked[id]) {
			envelopes[i], erased = nil, true
		} else if matches {
			stay = append(stay, id)
		}
	}
	return erased, stay
}

// markBlocks records what was erased in the rows of blocked keys. It counts the keys that were already released when their parked
// messages were erased, because those messages may have been sent on to the retry queue.
func (p *ErasePlan) markBlocks(ctx context.Context) (released int, _ error) {
	consumers := p.consumers()
	for key := range p.erasedKeys {
		consumers = withAll(consumers, key.consumer)
	}
	for _, consumer := range consumers {
		blocks, err := p.stage.activeBlocks(ctx, consumer)
		if err != nil {
			return 0, err
		}
		for hash, b := range blocks {
			lostParked, lostLetter := p.erasedKeys[blockedKey{consumer, hash}], p.isGone(identity{consumer, b.Letter})
			if lostParked && b.Letter == "" {
				released++
			} else if lostParked || lostLetter {
				if err := p.stage.orderOf(consumer).NoteErased(ctx, hash, b, lostLetter); err != nil {
					return 0, err
				}
			}
		}
	}
	return released, nil
}

// erases reports whether m is one of the plan's messages, or a copy or notice of one.
func (p *ErasePlan) erases(consumer string, m message.Message) bool {
	related := append(p.parentsOf(consumer, m.Origin), p.canonical(identity{consumer, m.ID}))
	return slices.ContainsFunc(related, func(id identity) bool { return p.messages[id] != nil })
}

// wouldSelect reports whether the filter selects m by its content alone. unsearched is true if m's body could not be searched.
func (p *ErasePlan) wouldSelect(consumer string, m message.Message) (matches, unsearched bool) {
	if !p.filter.usesOnly(FilterField.IsOfMessage) || !p.inScope(consumer) {
		return false, false
	}
	return p.filter.matchesMessage(m)
}
