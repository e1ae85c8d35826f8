package ops

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/message"
)

// ErasePlan is a fixed list of messages whose letters are to be removed for good. It holds no bodies.
type ErasePlan struct {
	Preview
	stage  *Stage
	filter Filter
	// withParked is true if the matching parked messages are erased too.
	withParked bool
	// unfinished lists the messages of earlier runs that were cut short, or are still under way.
	unfinished ledger.Journal
	objects    *objectWalk

	// mu guards the fields below while objects are read.
	mu sync.Mutex
	// messages holds the messages to erase. Its keys use the consumer's current name, even for letters stored under a former
	// name.
	messages map[identity]*ledger.Erased
	// unmodifiable holds the messages that have a letter in an object which cannot be rewritten.
	unmodifiable map[identity]bool
	// parked holds the parked messages that met the filter. erasedKeys holds the keys that had a parked message erased.
	parked     map[identity]bool
	erasedKeys map[blockedKey]bool
	// surveyedObjects holds the keys of the objects that the selection was made from. The late field holds the matching letters
	// that were found afterwards in other objects.
	surveyedObjects map[string]bool
	late            map[identity]bool
}

// Parked returns how many parked messages meet the filter.
func (p *ErasePlan) Parked() int { return len(p.parked) }

// PlanErase selects the messages that meet f, with their edited copies and their notices to dead-letter handlers.
// If withParked is set, it also selects the parked messages that meet f. It changes nothing.
func (s *Stage) PlanErase(ctx context.Context, f Filter, withParked bool) (p *ErasePlan, err error) {
	p = &ErasePlan{
		stage: s, filter: f, withParked: withParked, objects: newObjectWalk(s.archive.Bucket()),
		messages: map[identity]*ledger.Erased{}, unmodifiable: map[identity]bool{}, parked: map[identity]bool{},
		erasedKeys: map[blockedKey]bool{}, surveyedObjects: map[string]bool{}, late: map[identity]bool{},
	}
	p.filter.Unsearched = new(int)
	if p.unfinished, err = s.table.ReadJournal(ctx); err != nil {
		return nil, err
	}
	for _, m := range p.unfinished.Messages {
		erased := p.add(identity{m.Consumer, m.ID})
		erased.CauseIDs, erased.Histories = withAll(erased.CauseIDs, m.CauseIDs...), withAll(erased.Histories, m.Histories...)
	}
	found, err := p.survey(ctx)
	if err == nil {
		err = p.choose(ctx, found)
	}
	if err != nil {
		return nil, err
	}
	for queue := slices.Collect(maps.Keys(p.messages)); len(queue) > 0; queue = queue[1:] {
		for _, child := range found.children[queue[0]] {
			if p.messages[child] == nil {
				p.add(child)
				queue = append(queue, child)
			}
		}
	}
	return p, p.describe(ctx, found)
}

// canonical gives a message the same identity under each name that its consumer has had.
func (p *ErasePlan) canonical(id identity) identity {
	return identity{p.stage.currentName(id.consumer), id.id}
}

func (p *ErasePlan) add(id identity) *ledger.Erased {
	if id = p.canonical(id); p.messages[id] == nil {
		p.messages[id] = &ledger.Erased{Consumer: id.consumer, ID: id.id}
	}
	return p.messages[id]
}

func withAll(list []string, more ...string) []string {
	for _, text := range more {
		if text != "" && !slices.Contains(list, text) {
			list = append(list, text)
		}
	}
	return list
}

// parentsOf returns the originals of a message, if it is an edited copy or a notice to a dead-letter handler.
func (p *ErasePlan) parentsOf(consumer string, o message.Origin) (parents []identity) {
	for _, id := range []identity{{consumer, o.CopyOf}, {o.DeadLetter.Consumer, o.DeadLetter.ID}} {
		if id.id != "" {
			parents = append(parents, p.canonical(id))
		}
	}
	return parents
}

// surveyed is what a first pass over every version of the archive finds.
type surveyed struct {
	// matches holds the messages of which any copy passes the filter.
	matches, unsearched map[identity]bool
	// quoting holds the messages that do not match, but have the filter's text somewhere in a letter.
	quoting map[identity]bool
	// current holds a hash of each message that has a letter in a current object.
	current  map[uint64]bool
	seed     maphash.Seed
	children map[identity][]identity
	// hasConsumer is true if the filter's consumer has any letter.
	hasConsumer bool
}

func (p *ErasePlan) survey(ctx context.Context) (*surveyed, error) {
	found := &surveyed{
		matches: map[identity]bool{}, unsearched: map[identity]bool{}, quoting: map[identity]bool{},
		current: map[uint64]bool{}, seed: maphash.MakeSeed(), children: map[identity][]identity{},
	}
	text := p.text()
	return found, p.objects.letters(ctx, func(v blobstore.Version, e *archive.Entry) error {
		origin, err := e.Origin()
		if err != nil {
			return err
		}
		var matches, unsearched bool
		inScope := p.inScope(e.Head.Consumer)
		if inScope {
			if matches, unsearched, err = p.filter.matches(e); err != nil {
				return err
			}
		}
		id := p.canonical(identity{e.Head.Consumer, e.Head.ID})
		quotes := !matches && inScope && text != "" && e.Holds(text)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.surveyedObjects[v.Key] = true
		found.hasConsumer = found.hasConsumer || inScope
		if matches {
			found.matches[id] = true
		} else if unsearched {
			found.unsearched[id] = true
		} else if quotes {
			found.quoting[id] = true
		}
		if v.IsCurrent() {
			found.current[maphash.Comparable(found.seed, id)] = true
		}
		for _, parent := range p.parentsOf(e.Head.Consumer, origin) {
			found.children[parent] = append(found.children[parent], id)
		}
		return nil
	})
}

func (p *ErasePlan) inScope(consumer string) bool {
	return p.filter.Consumer == "" || p.filter.Consumer == consumer
}

// isByContent reports whether the filter looks only at the content of a message or its errors. Such a filter
// selects a message if any stored copy matches. Other filters apply to the latest letter, as they do in `siding
// ls`.
func (p *ErasePlan) isByContent() bool {
	return p.filter.usesOnly(func(field FilterField) bool { return field.byContent })
}

// text returns the text to erase wherever it appears, which is the filter's Contains. It returns "" if the filter
// has any part other than Contains and Consumer.
func (p *ErasePlan) text() string {
	if !p.filter.usesOnly(func(field FilterField) bool { return field.Name == "consumer" || field.Name == "contains" }) {
		return ""
	}
	return p.filter.Contains
}

// choose adds the messages that the filter itself selects.
func (p *ErasePlan) choose(ctx context.Context, found *surveyed) error {
	f := p.filter
	if f.Consumer != "" && !found.hasConsumer && len(p.messages) == 0 {
		if _, err := p.stage.Consumer(f.Consumer); err != nil {
			return err
		}
	}
	isCurrent := func(id identity) bool { return found.current[maphash.Comparable(found.seed, id)] }
	for id := range found.matches {
		// A letter that exists only in an old version has no status, and only its whole ID can select it.
		if p.isByContent() || (!isCurrent(id) && len(f.Statuses) == 0 && anyOf(f.IDs, id.id)) {
			p.add(id)
		}
	}
	// A search fails on an ID that has no letter. Drop the IDs that are already erased, so that an interrupted erase can finish.
	f.IDs = slices.DeleteFunc(slices.Clone(f.IDs), func(prefix string) bool {
		named := func(id identity) bool { return strings.HasPrefix(id.id, prefix) }
		gone := slices.ContainsFunc(slices.Collect(maps.Keys(p.messages)), named)
		return gone && !slices.ContainsFunc(slices.Collect(maps.Keys(found.matches)), func(id identity) bool { return named(id) && isCurrent(id) })
	})
	if p.isByContent() || (len(f.IDs) == 0 && len(p.filter.IDs) > 0) {
		return nil
	}
	letters, _, err := p.stage.Letters(ctx, f) // the survey has noted any damage
	for _, l := range letters {
		p.add(identity{l.Consumer, l.ID})
	}
	return err
}

// claim reports whether a letter is to be erased, and if so records the values needed to find its ledger rows. If
// the letter matches but was archived after the selection, claim adds it to p.late.
func (p *ErasePlan) claim(v blobstore.Version, e *archive.Entry) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	id := p.canonical(identity{e.Head.Consumer, e.Head.ID})
	erased := p.messages[id]
	if erased != nil {
		history, _ := e.History() // a letter is erased even if this part is damaged
		erased.CauseIDs, erased.Histories = withAll(erased.CauseIDs, e.Head.CauseID), withAll(erased.Histories, ledger.HistoryHash(history))
	} else if !p.surveyedObjects[v.Key] && p.wouldHaveSelected(e) {
		p.late[id] = true
	}
	return erased != nil
}

// wouldHaveSelected reports whether a newly archived letter may belong in the plan. It assumes that the letter is open.
func (p *ErasePlan) wouldHaveSelected(e *archive.Entry) bool {
	origin, originErr := e.Origin()
	matches, _, err := p.filter.matches(e)
	matches = matches && p.inScope(e.Head.Consumer) && len(p.filter.IDs) == 0 && anyOf(p.filter.Statuses, StatusOpen)
	return matches || err != nil || originErr != nil || p.erases(e.Head.Consumer, message.Message{ID: e.Head.ID, Origin: origin})
}

// isGone reports whether a message is in the plan, and all of its letters could be removed.
func (p *ErasePlan) isGone(id identity) bool {
	id = p.canonical(id)
	return p.messages[id] != nil && !p.unmodifiable[id]
}

// underEachName returns the messages under their consumers' current and former names.
func (p *ErasePlan) underEachName() (all []ledger.Erased) {
	for _, m := range p.messages {
		c, _ := p.stage.Consumer(m.Consumer) // a removed consumer has no former names
		for _, name := range append([]string{m.Consumer}, c.Formerly...) {
			all = append(all, ledger.Erased{Consumer: name, ID: m.ID, CauseIDs: m.CauseIDs, Histories: m.Histories})
		}
	}
	return all
}
