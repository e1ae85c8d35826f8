package ops

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/message"
)

// parallelChecks is how many archive objects a spool checks or reads at once.
const parallelChecks = 16

// spool gives a replay its messages in any order, without holding them in memory. When a message is first needed, the spool
// copies all the selected messages of that archive object to a temporary file. It copies them again only if the object has
// changed.
type spool struct {
	bucket  archive.Store
	places  map[identity]archive.Place
	objects map[string]*spooledObject

	// mu guards the file while objects are copied.
	mu       sync.Mutex
	file     *os.File
	size     int64
	unlinked bool
}

// spooledObject is one archive object's part of a spool.
type spooledObject struct {
	// ids maps line numbers to the IDs of the selected letters.
	ids map[int]string
	// etag is the copied version's ETag, or empty if none was copied. spans gives the position in the file of each
	// line's message. It has no entry for an erased line.
	etag  string
	spans map[int]span
}

type span struct{ start, length int64 }

func newSpool(bucket archive.Store, places map[identity]archive.Place) *spool {
	s := &spool{bucket: bucket, places: places, objects: map[string]*spooledObject{}}
	for id, place := range places {
		if s.objects[place.Object] == nil {
			s.objects[place.Object] = &spooledObject{ids: map[int]string{}}
		}
		s.objects[place.Object].ids[place.Line] = id.id
	}
	return s
}

// refresh brings the given messages up to date with the archive, and reports which are no longer in it.
func (s *spool) refresh(ctx context.Context, ids []identity) (gone []bool, _ error) {
	checks, ctx := errgroup.WithContext(ctx)
	checks.SetLimit(parallelChecks)
	checked := map[string]bool{}
	for _, id := range ids {
		if key := s.places[id].Object; !checked[key] {
			checked[key] = true
			checks.Go(func() error {
				err := s.copyIfChanged(ctx, key)
				if errors.Is(err, fs.ErrNotExist) && !isLocal(err) {
					s.objects[key].spans, s.objects[key].etag, err = nil, "", nil
				}
				return err
			})
		}
	}
	if err := checks.Wait(); err != nil {
		return nil, err
	}
	for _, id := range ids {
		_, found := s.spanOf(id)
		gone = append(gone, !found)
	}
	return gone, nil
}

// isLocal reports whether err is about the temporary file, and so says nothing of the archive.
func isLocal(err error) bool {
	_, local := errors.AsType[*fs.PathError](err)
	return local
}

func (s *spool) copyIfChanged(ctx context.Context, key string) error {
	object := s.objects[key]
	if object.etag != "" {
		if etag, err := s.bucket.ETag(ctx, key); err != nil || etag == object.etag {
			return err
		}
	}
	version, data, err := s.bucket.Read(ctx, blobstore.Version{Key: key})
	if err != nil {
		return err
	}
	spans := map[int]span{}
	for e, err := range archive.Entries(key, data) {
		if damaged, ok := errors.AsType[*archive.DamagedError](err); ok && !damaged.Taints() && object.ids[damaged.Line] == "" {
			continue // a line that was not selected, or the end of a truncated object
		} else if err != nil {
			return err
		}
		if object.ids[e.Line] == e.Head.ID {
			if spans[e.Line], err = s.add(e); err != nil {
				return err
			}
		}
	}
	object.etag, object.spans = version.ETag, spans
	return nil
}

// add appends a letter's message to the file.
func (s *spool) add(e *archive.Entry) (span, error) {
	l, err := e.Letter()
	if err != nil {
		return span{}, err
	}
	data, err := l.Message.MarshalJSON()
	if err != nil {
		return span{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "siding-replay"); err != nil {
			return span{}, err
		}
		// Unlink the open file where the OS allows it, so that a killed process leaves no bodies on disk.
		s.unlinked = os.Remove(s.file.Name()) == nil
	}
	n, err := s.file.Write(data)
	at := span{s.size, int64(n)}
	s.size += at.length
	return at, err
}

func (s *spool) spanOf(id identity) (at span, found bool) {
	if place, selected := s.places[id]; selected {
		at, found = s.objects[place.Object].spans[place.Line]
	}
	return at, found
}

// message reads a message from the file. It fails unless the message was found when it was last refreshed.
func (s *spool) message(id identity) (m message.Message, err error) {
	at, found := s.spanOf(id)
	if !found {
		return m, errors.New("it was not read from the archive")
	}
	data := make([]byte, at.length)
	if _, err := s.file.ReadAt(data, at.start); err != nil {
		return m, err
	}
	err = m.UnmarshalJSON(data)
	return m, err
}

// close deletes the file. It also frees the spool's maps, because a replay's result may keep the spool alive.
func (s *spool) close() error {
	if s.places, s.objects = nil, nil; s.file == nil {
		return nil
	}
	err := s.file.Close()
	if !s.unlinked {
		err = errors.Join(err, os.Remove(s.file.Name()))
	}
	return err
}
