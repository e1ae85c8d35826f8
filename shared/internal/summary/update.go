package summary

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// update is a stored summary, and all that has changed since it was written.
type update struct {
	Store
	consumer string
	// If limited is set, the update reads only as many new objects as the archiver has time for, and sets partial if
	// there are more. If recheck is set, it reads all of the ledger's rows.
	limited, partial, recheck bool

	old        header
	oldEntries []byte
	etag       *string
	// unreadable is the error from fetching the stored summary. It is nil if the summary does not exist.
	unreadable error

	// next is the new summary's header. The writer fills in its remaining fields.
	next    header
	objects []archive.Listed
	// moved gives each old object's index in objects, or -1 if it has gone or changed.
	moved  []int32
	facets []Facet
	// added holds the entries of the new objects, sorted by message hash.
	added  []entry
	damage []*archive.DamagedError
	// unknown holds the messages whose ledger records must be read. New letters stop being added once it exceeds lookupLimit.
	unknown map[string]ledger.Failure
	// recordOf returns a message's ledger record, or false if the record was not read.
	recordOf func(message uint64) (ledger.ReplayRecord, bool)
	// These count the work that the next reader would not have to repeat if the summary were saved.
	newObjects, oldChanges int
}

const (
	// A limited update reads at most this much of the archive.
	limitObjects, limitBytes = 4000, 16 << 20
	// A reader saves a summary once it has had to read this much.
	saveObjects, saveLetters, saveChanges = 200, 5000, 1000
)

func (u *update) worthSaving() bool {
	return u.unreadable == nil && (u.newObjects >= saveObjects || len(u.added) >= saveLetters || u.oldChanges >= saveChanges)
}

func (u *update) keys() []string {
	keys := make([]string, len(u.objects))
	for i, object := range u.objects {
		keys[i] = object.Key
	}
	return keys
}

// catchUp reads what has changed in the archive and then in the ledger.
func (u *update) catchUp(ctx context.Context) error {
	u.next = header{Salt: u.old.Salt, Checked: u.old.Checked}
	u.facets, u.unknown = slices.Clip(u.old.Facets), map[string]ledger.Failure{}
	listed, err := u.Archive.List(ctx, u.consumer, u.old.Objects)
	if err != nil {
		return err
	}
	if err := u.readObjects(ctx, u.compare(listed)); err != nil {
		return err
	}
	if err := u.readLedger(ctx); err != nil {
		return LedgerError{err}
	}
	return nil
}

// compare matches a listing against the old summary's objects, and returns a query for the new and changed objects.
func (u *update) compare(listed []archive.Listed) archive.Query {
	q := archive.Query{SkipMissing: true}
	u.objects, u.moved = listed[:0], slices.Repeat([]int32{-1}, len(u.old.Objects))
	var size int64
	for _, object := range listed {
		switch i, known := slices.BinarySearch(u.old.Objects, object.Key); {
		case known && u.old.Stamps[i] == object.Stamp:
			u.moved[i] = int32(len(u.objects))
		case known && u.old.Stamps[i] == 0: // it was unreadable before, so retry it but do not count it as new
			q.Objects = append(q.Objects, object.Key)
		case u.limited && (u.newObjects >= limitObjects || size >= limitBytes):
			u.partial = true
			continue
		default:
			q.Objects, size, u.newObjects = append(q.Objects, object.Key), size+object.Size, u.newObjects+1
		}
		u.objects = append(u.objects, object)
	}
	q.Small = size < int64(u.newObjects)*(16<<10)
	return q
}

// scanned holds the parts of a letter that are needed to build an entry.
type scanned struct {
	archive.Place
	Facet
	id       string
	failedAt time.Time
	failure  ledger.Failure
}

func (u *update) pick(e *archive.Entry) (_ scanned, keep bool, err error) {
	l := e.Head
	if l.Consumer != u.consumer {
		return scanned{}, false, ErrMisfiled
	}
	l.History, err = e.History()
	f := ledger.FailureOf(l)
	return scanned{e.Place, Facet{l.CauseID, l.Cause, l.Reason, f.Replay, f.Returned}, l.ID, l.FailedAt, f}, true, err
}

func (u *update) readObjects(ctx context.Context, q archive.Query) error {
	if len(q.Objects) == 0 {
		return nil
	}
	numbers := map[Facet]int32{}
	for i, facet := range u.facets {
		numbers[facet] = int32(i)
	}
	object := 0
	seek := func(key string) int { // a scan yields objects in order
		for u.objects[object].Key != key {
			object++
		}
		return object
	}
	for l, err := range archive.Scan(ctx, u.Archive, q, u.pick) {
		if damaged, ok := errors.AsType[*archive.DamagedError](err); ok {
			u.damage, u.objects[seek(damaged.Key)].Stamp = append(u.damage, damaged), 0
			continue
		} else if err != nil {
			return err
		}
		number, known := numbers[l.Facet]
		if !known {
			number = int32(len(u.facets))
			numbers[l.Facet], u.facets = number, append(u.facets, l.Facet)
		}
		stored := Letter{FailedAt: l.failedAt.UnixMicro(), Facet: number, Object: int32(seek(l.Object)), Line: int32(l.Line)}
		u.added = append(u.added, entry{Letter: stored, message: u.old.hash(l.id), ranAt: l.failure.RanAt.UnixMicro()})
		if len(u.unknown) <= u.lookupLimit() && l.failure.Replay >= u.unknown[l.id].Replay {
			u.unknown[l.id] = l.failure
		}
	}
	// An object that yielded no letters was deleted after it was listed. Clear its stamp, so that it is read if it is restored.
	read := make([]bool, len(u.objects))
	for _, e := range u.added {
		read[e.Object] = true
	}
	object = 0
	for _, key := range q.Objects {
		if i := seek(key); !read[i] {
			u.objects[i].Stamp = 0
		}
	}
	slices.SortFunc(u.added, func(a, b entry) int { return cmp.Compare(a.message, b.message) })
	return nil
}

// entries yields the entries of the new summary, sorted by message hash.
func (u *update) entries() iter.Seq[entry] {
	return func(yield func(entry) bool) {
		added := u.added
		for e := range decodeEntries(u.oldEntries) {
			for ; len(added) > 0 && added[0].message < e.message; added = added[1:] {
				if !yield(u.withStatus(added[0])) {
					return
				}
			}
			if e.Object = u.moved[e.Object]; e.Object >= 0 && !yield(u.withStatus(e)) {
				return
			}
		}
		for _, e := range added {
			if !yield(u.withStatus(e)) {
				return
			}
		}
	}
}
