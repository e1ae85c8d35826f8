// Package summary counts letters by cause and status, without reading every letter.
//
// A consumer's summary is one object in S3, with a few bytes for each stored copy of a letter. It is
// never trusted to be current. Each read lists the archive and reads the ledger's change log, and
// then reads only the objects and rows that differ. So an old, partial or missing summary makes an
// answer slower but not wrong, and writers need no lock.
package summary

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// ErrMisfiled means that the archive has an object outside its consumer's folder. Only a full scan can count such letters.
var ErrMisfiled = errors.New("the archive has letters outside their consumer's folder")

// LedgerError is a failure to read the ledger.
type LedgerError struct{ error }

func (e LedgerError) Unwrap() error { return e.error }

// Store reads and writes the summaries of one stage.
type Store struct {
	Archive *archive.Reader
	Table   ledger.DynamoDB
}

// View holds the latest letter of each of a consumer's messages.
type View struct {
	Consumer string
	Letters  []Letter
	Facets   []Facet
	Objects  []string
	// Damage lists what could not be read. Such objects are read again each time.
	Damage []*archive.DamagedError
}

// Letter is one stored copy of a letter.
type Letter struct {
	// FailedAt is in microseconds since 1970.
	FailedAt int64
	// Facet and Object are indexes into the view's lists.
	Facet, Object, Line int32
	status              uint8
}

var statuses = []ledger.Status{ledger.StatusOpen, ledger.StatusReplaying, ledger.StatusResolved, ledger.StatusDiscarded, ledger.StatusSent}

// These are indexes into statuses. A stored summary has room for only four statuses, so it stores a sent letter as
// replaying, with ledger.NoOutcome as the end time.
const open, replaying, sent = 0, 1, 4

// Status returns the letter's status.
func (l Letter) Status() ledger.Status { return statuses[l.status] }

// Facet holds the fields that many letters have in common.
type Facet struct {
	CauseID string        `json:"cause_id"`
	Cause   string        `json:"cause"`
	Reason  letter.Reason `json:"reason"`
	// Replay and Returned are copied from ledger.Failure.
	Replay   int  `json:"replay,omitempty"`
	Returned bool `json:"returned,omitempty"`
}

const parallelConsumers = 8

// Read returns a view of each consumer that has letters, with statuses as of now. If a summary was far out of date, Read tries
// to save the updated summary for the next reader.
func (s Store) Read(ctx context.Context, now time.Time) ([]View, error) {
	consumers, err := s.consumers(ctx)
	if err != nil {
		return nil, err
	}
	views := make([]View, len(consumers))
	// A view takes as much memory as its summary. Build one view at a time, so that each summary is freed before the next.
	var viewing sync.Mutex
	err = s.catchUpEach(ctx, consumers, func(i int, u *update) {
		viewing.Lock()
		var next *writer
		if u.worthSaving() {
			next = newWriter(u)
		}
		views[i] = u.view(now, next)
		viewing.Unlock()
		if next != nil {
			_ = u.save(ctx, next) // the answer does not depend on it, and a reader may not be allowed to write
		}
	})
	return views, err
}

// consumers lists the consumers that have a folder in the archive, or fails with ErrMisfiled.
func (s Store) consumers(ctx context.Context) ([]string, error) {
	consumers, strays, err := s.Archive.Folders(ctx, settings.LettersPrefix)
	if err == nil && strays {
		return nil, ErrMisfiled
	}
	return consumers, err
}

// catchUpEach brings each consumer's summary up to date, and then calls the use function with the consumer's index and the
// update. It calls that function from several goroutines.
func (s Store) catchUpEach(ctx context.Context, consumers []string, use func(int, *update)) error {
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelConsumers)
	for i, consumer := range consumers {
		reads.Go(func() error {
			u := s.open(ctx, consumer)
			if err := u.catchUp(ctx); err != nil {
				return err
			}
			use(i, u)
			return nil
		})
	}
	return reads.Wait()
}

// view builds a View from the update's entries. If next is not nil, it also adds each entry to next.
func (u *update) view(now time.Time, next *writer) View {
	v := View{Consumer: u.consumer, Letters: make([]Letter, 0, u.old.Entries+len(u.added)), Facets: u.facets, Objects: u.keys(), Damage: u.damage}
	var best entry
	for e := range u.entries() {
		if next != nil {
			next.add(e)
		}
		switch {
		case len(v.Letters) == 0 || e.message != best.message:
			v.Letters = append(v.Letters, Letter{})
		case !u.supersedes(e, best):
			continue
		}
		if best = e; e.status == replaying && e.until <= now.UnixMicro() {
			e.status = open
		} else if e.status == replaying && e.until == ledger.NoOutcome.UnixMicro() {
			e.status = sent
		}
		v.Letters[len(v.Letters)-1] = e.Letter
	}
	return v
}

// supersedes reports whether entry a is shown in place of entry b. If they tie, the first in the archive wins, as in a scan.
func (u *update) supersedes(a, b entry) bool {
	head := func(e entry) letter.Letter {
		return letter.Letter{Replay: int(e.rank), Reason: u.facets[e.Facet].Reason, FailedAt: time.UnixMicro(e.FailedAt)}
	}
	first := a.Object < b.Object || (a.Object == b.Object && a.Line < b.Line)
	return head(a).Supersedes(head(b)) || (first && !head(b).Supersedes(head(a)))
}
