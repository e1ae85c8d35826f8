package ledger

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"
)

// Operators' rows never expire. A stage may lengthen its letters' life at any
// time, and a letter that outlived its row would be open, and replayed, again.

const (
	statusPartition = "status"
	pausePartition  = "pauses"
)

type storedStatus struct {
	versioned
	Claim Claim    `json:"claim,omitzero"`
	Log   []Action `json:"log"`
}

func storyOf(row Row) (ReplayRecord, error) {
	stored, err := documentOf[storedStatus](row)
	return ReplayRecord{Claim: stored.Claim, Log: stored.Log, serial: row.Serial}, err
}

func (l Ledger) statusKey(id string) Key { return Key{l.partition(statusPartition), id} }

// SaveStory writes a story that was read from the ledger and then changed. It
// fails with ErrConflict if another operator wrote first.
func (l Ledger) SaveStory(ctx context.Context, id string, s *ReplayRecord) error {
	return l.save(ctx, l.statusKey(id), s)
}

func (l Ledger) save(ctx context.Context, key Key, s *ReplayRecord) error {
	row, err := rowWith(key, storedStatus{current, s.Claim, s.Log}, time.Time{})
	if err != nil {
		return err
	}
	row.Serial = s.serial + 1
	if err = l.Table.Advance(ctx, row); err == nil {
		s.serial = row.Serial
	}
	return err
}

// AllStories returns the story of each message that has one, by ID.
func (l Ledger) AllStories(ctx context.Context) (map[string]ReplayRecord, error) {
	rows, err := l.Table.List(ctx, l.partition(statusPartition), 0)
	if err != nil {
		return nil, err
	}
	stories, err := storiesOf(rows)
	if err != nil {
		return nil, err
	}
	if rows, err = l.Table.List(ctx, l.partition(outcomesPartition), 0); err != nil {
		return nil, err
	}
	outcomes, err := outcomesOf(rows)
	attach(stories, outcomes)
	return stories, err
}

// Stories is AllStories for the messages whose latest failures are given by ID.
// Of replays before the last, it has only the outcomes that can decide a status.
func (l Ledger) Stories(ctx context.Context, failures map[string]Failure) (map[string]ReplayRecord, error) {
	var keys []Key
	for id := range failures {
		keys = append(keys, l.statusKey(id))
	}
	rows, err := l.get(ctx, keys)
	if err != nil {
		return nil, err
	}
	stories, err := storiesOf(rows)
	if err != nil {
		return nil, err
	}
	keys = nil
	for id, f := range failures {
		claim := stories[id].Claim
		for n := range stories[id].LastReplay(f) {
			keys = append(keys, l.outcomeKey(id, n+1, Handled))
		}
		if claim.Replay > 0 {
			keys = append(keys, l.outcomeKeys(cmp.Or(claim.Copy, id), claim.Replay)...)
		}
	}
	if rows, err = l.get(ctx, keys); err != nil {
		return nil, err
	}
	outcomes, err := outcomesOf(rows)
	attach(stories, outcomes)
	return stories, err
}

// Outcomes returns how each of the replays, given as a number by ID, has ended.
// It leaves out those that have not.
func (l Ledger) Outcomes(ctx context.Context, replays map[string]int) (map[string]Outcome, error) {
	var keys []Key
	for id, replay := range replays {
		keys = append(keys, l.outcomeKeys(id, replay)...)
	}
	rows, err := l.get(ctx, keys)
	if err != nil {
		return nil, err
	}
	outcomes, err := outcomesOf(rows)
	best := make(map[string]Outcome, len(outcomes))
	for id, all := range outcomes {
		best[id], _ = ReplayRecord{Outcomes: all}.Outcome(replays[id])
	}
	return best, err
}

func (l Ledger) outcomeKeys(id string, replay int) (keys []Key) {
	for _, ending := range endings {
		keys = append(keys, l.outcomeKey(id, replay, ending))
	}
	return keys
}

// get returns the rows of keys, which may repeat, in order of sort key.
func (l Ledger) get(ctx context.Context, keys []Key) ([]Row, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	bySort := func(a, b Key) int { return cmp.Compare(a.Sort, b.Sort) }
	slices.SortFunc(keys, bySort)
	rows, err := l.Table.Get(ctx, slices.Compact(keys))
	return slices.SortedFunc(maps.Values(rows), func(a, b Row) int { return bySort(a.Key, b.Key) }), err
}

func storiesOf(rows []Row) (map[string]ReplayRecord, error) {
	stories := map[string]ReplayRecord{}
	for _, row := range rows {
		story, err := storyOf(row)
		if err != nil {
			return nil, err
		}
		stories[row.Sort] = story
	}
	return stories, nil
}

func outcomesOf(rows []Row) (map[string][]Outcome, error) {
	outcomes := map[string][]Outcome{}
	for _, row := range rows {
		stored, err := documentOf[storedOutcome](row)
		if err != nil {
			return nil, err
		}
		outcomes[stored.ID] = append(outcomes[stored.ID], stored.Outcome)
	}
	return outcomes, nil
}

func attach(stories map[string]ReplayRecord, outcomes map[string][]Outcome) {
	for id, own := range outcomes {
		s := stories[id]
		s.Outcomes = own
		stories[id] = s
	}
	for id, s := range stories {
		if s.Claim.Copy == "" {
			continue
		}
		for _, o := range outcomes[s.Claim.Copy] {
			if o.Replay == s.Claim.Replay {
				s.Outcomes = append(s.Outcomes, o)
			}
		}
		stories[id] = s
	}
}

// Pauses returns the latest pauses and resumes of the consumer, oldest first.
func (l Ledger) Pauses(ctx context.Context) ([]Action, error) {
	s, err := l.pauses(ctx)
	return s.Log, err
}

// LogPause records a pause or a resume.
func (l Ledger) LogPause(ctx context.Context, a Action) error {
	for {
		s, err := l.pauses(ctx)
		if err == nil {
			err = l.save(ctx, l.pauseKey(), new(s.With(a)))
		}
		if !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

func (l Ledger) pauseKey() Key { return Key{l.partition(pausePartition), "-"} }

func (l Ledger) pauses(ctx context.Context) (ReplayRecord, error) {
	rows, err := l.Table.Get(ctx, []Key{l.pauseKey()})
	if row, ok := rows[l.pauseKey()]; ok {
		return storyOf(row)
	}
	return ReplayRecord{}, err
}
