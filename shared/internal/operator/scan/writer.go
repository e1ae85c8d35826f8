package scan

import (
	"context"
	"errors"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/letter"
)

// An object is written out at either size. Several small ones can be read in parallel.
const maxObjectLetters, maxObjectBytes = 2000, 2 << 20

// writer adds to a folder the letters that it does not have yet.
type writer struct {
	folder *Folder
	// replays has the replay number of each message's latest letter, by ID.
	replays        map[key]int
	added, earlier int
	// returns has the digest of each stored message that came back from a replay.
	returns map[replayOf]uint64
	// open holds the objects that are being filled, by the folder of their day.
	open map[string]*object
}

type replayOf struct {
	id     key
	replay int
}

type object struct {
	archive.Object
	letters int
}

func newWriter(ctx context.Context, f *Folder) (*writer, error) {
	w := &writer{folder: f, replays: map[key]int{}, returns: map[replayOf]uint64{}, open: map[string]*object{}}
	type stored struct {
		replayOf
		digest uint64
	}
	for l, err := range archive.Scan(ctx, f.Archive, archive.Query{}, func(e *archive.Entry) (stored, bool, error) {
		at := replayOf{keyOf(e.Head.ID), e.Head.Replay}
		if at.replay == 0 {
			return stored{replayOf: at}, true, nil
		}
		l, err := e.Letter()
		return stored{at, digestOf(l.Message)}, true, err
	}) {
		// A letter that cannot be read is stored again, if it is still in the queue.
		if _, damaged := errors.AsType[*archive.DamagedError](err); err != nil && !damaged {
			return nil, err
		} else if err == nil {
			w.note(l.replayOf, l.digest)
		}
	}
	w.earlier = len(w.replays)
	return w, nil
}

func (w *writer) note(at replayOf, digest uint64) {
	if w.replays[at.id] = max(w.replays[at.id], at.replay); at.replay > 0 {
		w.returns[at] = digest
	}
}

// hasOtherReturn reports whether the folder has a different message as the return of l's replay.
func (w *writer) hasOtherReturn(l letter.Letter) bool {
	digest, stored := w.returns[replayOf{keyOf(l.ID), l.Replay}]
	return stored && digest != digestOf(l.Message)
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
	w.note(replayOf{keyOf(l.ID), l.Replay}, digestOf(l.Message))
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
