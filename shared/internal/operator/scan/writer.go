package scan

import (
	"context"
	"errors"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/letter"
)

// An object is written out when it reaches either limit. Objects are kept small so that several can be read in parallel.
const maxObjectLetters, maxObjectBytes = 2000, 2 << 20

// writer adds letters to a folder, skipping those that the folder already has.
type writer struct {
	folder *Folder
	// replays has the replay number of each message's latest letter, by ID.
	replays        map[key]int
	added, earlier int
	// open holds the objects that are being filled, one for each day, keyed by the day's path prefix.
	open map[string]*object
}

type object struct {
	archive.Object
	letters int
}

func newWriter(ctx context.Context, f *Folder) (*writer, error) {
	w := &writer{folder: f, replays: map[key]int{}, open: map[string]*object{}}
	type stored struct {
		id     key
		replay int
	}
	for l, err := range archive.Scan(ctx, f.Archive, archive.Query{}, func(e *archive.Entry) (stored, bool, error) {
		return stored{keyOf(e.Head.ID), e.Head.Replay}, true, nil
	}) {
		// A letter that cannot be read is stored again, if it is still in the queue.
		if _, damaged := errors.AsType[*archive.DamagedError](err); err != nil && !damaged {
			return nil, err
		} else if err == nil {
			w.replays[l.id] = max(w.replays[l.id], l.replay)
		}
	}
	w.earlier = len(w.replays)
	return w, nil
}

func (w *writer) add(l letter.Letter) error {
	if replay, stored := w.replays[keyOf(l.ID)]; stored && replay >= l.Replay {
		return nil
	}
	prefix := archive.PrefixOf(l)
	if w.open[prefix] == nil {
		w.open[prefix] = &object{}
	}
	o := w.open[prefix]
	if err := o.Add(l); err != nil {
		return err
	}
	w.replays[keyOf(l.ID)] = l.Replay
	w.added++
	if o.letters++; o.letters >= maxObjectLetters || o.Size() >= maxObjectBytes {
		return w.write(prefix)
	}
	return nil
}

func (w *writer) write(prefix string) error {
	name, data, err := w.open[prefix].Close()
	if delete(w.open, prefix); err != nil {
		return err
	}
	return w.folder.write(name, data)
}

// flush writes out every letter that has been added.
func (w *writer) flush() (err error) {
	for prefix := range w.open {
		err = errors.Join(err, w.write(prefix))
	}
	return err
}
