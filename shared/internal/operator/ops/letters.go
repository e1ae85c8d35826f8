package ops

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/letter"
)

// Summary is a letter without its message or history, small enough to list.
type Summary struct {
	ID        string        `json:"id"`
	Consumer  string        `json:"consumer"`
	Reason    letter.Reason `json:"reason"`
	Error     string        `json:"error"`
	ErrorType string        `json:"error_type"`
	Cause     string        `json:"cause"`
	CauseID   string        `json:"cause_id"`
	Attempts  int           `json:"attempts"`
	Replay    int           `json:"replay"`
	Key       string        `json:"key"`
	Status    Status        `json:"status"`
	FailedAt  time.Time     `json:"failed_at"`
	// Fields holds the values of the fields passed to View.Letters. A field that the message lacks is left out.
	Fields map[string]json.RawMessage `json:"fields,omitempty"`
}

// summaryOf leaves the status unset.
func summaryOf(l *letter.Letter) Summary {
	return Summary{
		ID: l.ID, Consumer: l.Consumer, Reason: l.Reason, Error: l.Error, ErrorType: l.ErrorType, Cause: l.Cause, CauseID: l.CauseID,
		Attempts: l.Attempts, Replay: l.Replay, Key: l.Message.Key, FailedAt: l.FailedAt,
	}
}

// Damage lists the parts of the archive that could not be read. The results returned
// with it cover everything else.
type Damage []*archive.DamagedError

// Err returns the damage as one error, or nil if there is none.
func (d Damage) Err() error {
	errs := make([]error, len(d))
	for i, err := range d {
		errs[i] = err
	}
	return errors.Join(errs...)
}

// tainted returns the objects whose letters may have been altered.
func (d Damage) tainted() map[string]bool {
	objects := map[string]bool{}
	for _, err := range d {
		objects[err.Key] = objects[err.Key] || err.Taints()
	}
	return objects
}

// Letters lists each selected message once, by its latest failure, newest first.
func (s *Stage) Letters(ctx context.Context, f Filter) ([]Summary, Damage, error) {
	letters, damage, err := s.View(true).Letters(ctx, f)
	if err != nil {
		return nil, damage, err
	}
	return slices.Collect(letters), damage, nil
}

// Letters is like Stage.Letters, but applies masks, adds the values of the given fields, and uses far less memory.
// The sequence can be read many times.
func (v View) Letters(ctx context.Context, f Filter, fields ...Field) (_ iter.Seq[Summary], damage Damage, err error) {
	type row struct {
		Summary
		Number int
	}
	rows := sorter[row]{compare: func(a, b *row) int {
		if order := b.FailedAt.Compare(a.FailedAt); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.Consumer, b.Consumer), cmp.Compare(a.ID, b.ID))
	}}
	isLatest := []bool{true}
	if v.MasksAny() || len(fields) > 0 { // masking needs the body, to find the values to hide in the error
		damage, err = v.Stage.Each(ctx, f, func(l Letter) error {
			rows.add(row{v.summaryOf(l, fields...), 0})
			return nil
		})
	} else {
		search := v.Stage.search(f)
		isLatest, err = search.latestByNumber(ctx, func(c *storedCopy, n int) { rows.add(row{c.head, n}) })
		damage = search.damage
	}
	sorted, packErr := rows.sorted()
	if err = cmp.Or(err, packErr); err != nil {
		return nil, damage, err
	}
	return func(yield func(Summary) bool) {
		for r := range sorted {
			if isLatest[r.Number] && !yield(r.Summary) {
				return
			}
		}
	}, damage, nil
}

// lengthOf counts a sequence, so that a slice can be allocated once. Growing a long slice would briefly double its memory.
func lengthOf[K, V any](all iter.Seq2[K, V]) (n int) {
	for range all {
		n++
	}
	return n
}

// Each calls visit with each selected letter in full, in the archive's order: by
// consumer, then roughly oldest first. It keeps only a few objects' bodies in memory.
func (s *Stage) Each(ctx context.Context, f Filter, visit func(Letter) error) (Damage, error) {
	search := s.search(f)
	search.fullRecords = true
	// standing holds a letter's status and history from the ledger. It is nil for an open letter with no record.
	type standing struct {
		status   Status
		detail   string
		actions  []Action
		outcomes []Outcome
	}
	type kept struct {
		archive.Place
		*standing
	}
	selected, err := latest(ctx, search, func(c *storedCopy) kept {
		if c.head.Status == StatusOpen && len(c.detail)+len(c.record.Log)+len(c.record.Outcomes) == 0 {
			return kept{c.place, nil}
		}
		return kept{c.place, &standing{c.head.Status, c.detail, c.record.Log, c.record.Outcomes}}
	})
	if err != nil {
		return search.damage, err
	}
	places := make([]archive.Place, 0, lengthOf(selected))
	standings := map[archive.Place]*standing{}
	for _, k := range selected {
		if places = append(places, k.Place); k.standing != nil {
			standings[k.Place] = k.standing
		}
	}
	err = search.load(ctx, places, func(l archive.Stored) error {
		is := cmp.Or(standings[l.Place], &standing{status: StatusOpen})
		return visit(Letter{l.Letter, is.status, is.detail, is.actions, is.outcomes})
	})
	return search.damage, err
}

// load visits the letters at the given places, in the archive's order.
func (s *search) load(ctx context.Context, places []archive.Place, visit func(archive.Stored) error) error {
	return s.loadParts(ctx, archive.Query{Places: places}, (*archive.Entry).Letter, visit)
}

// headOf decodes no more of a letter than a Summary needs.
func headOf(e *archive.Entry) (letter.Letter, error) { return e.Head, nil }

// loadParts is load for a caller that may need only a part of each letter. It sorts q.Places.
func (s *search) loadParts(ctx context.Context, q archive.Query, decode func(*archive.Entry) (letter.Letter, error), visit func(archive.Stored) error) error {
	if len(q.Places) == 0 {
		return nil
	}
	slices.SortFunc(q.Places, archive.Place.Compare)
	for l, err := range archive.Scan(ctx, s.archive, q, func(e *archive.Entry) (archive.Stored, bool, error) {
		l, err := decode(e)
		return archive.Stored{Letter: l, Place: e.Place}, true, err
	}) {
		if damaged, ok := errors.AsType[*archive.DamagedError](err); ok {
			s.noteDamage(damaged)
			continue
		}
		if err == nil {
			err = visit(l)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Unarchived returns a note for each consumer that has archiving off, saying where its
// letters are. An empty name selects all consumers. For a folder, it says what the last scan missed.
func (s *Stage) Unarchived(consumer string) (notes []string) {
	if s.IsFolder() {
		return s.folder.partialNotes()
	}
	for _, c := range s.Consumers {
		if !c.Archived && cmp.Or(consumer, c.Name) == c.Name {
			notes = append(notes, fmt.Sprintf("Archiving is off for %s, so its letters are not listed. They stay in %s.", c.Name, c.Queues.DLQ.URL))
		}
	}
	return notes
}
