package ops

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/message"
)

// spool gives access to selected messages in any order without holding them in memory.
// The first use of an archive object copies its selected messages to a temporary file,
// so each object is read once.
type spool struct {
	archive *archive.Reader
	unread  map[string]map[int]bool
	spans   map[archive.Place]span

	file     *os.File
	size     int64
	unlinked bool
}

type span struct{ start, length int64 }

func (s *spool) message(ctx context.Context, place archive.Place) (m message.Message, err error) {
	if lines, ok := s.unread[place.Object]; ok {
		for l, err := range s.archive.Load(ctx, place.Object, lines) {
			if err == nil {
				err = s.add(l)
			}
			if err != nil {
				return m, err
			}
		}
		delete(s.unread, place.Object)
	}
	at, ok := s.spans[place]
	if !ok {
		return m, fmt.Errorf("archive object %q no longer has line %d", place.Object, place.Line)
	}
	data := make([]byte, at.length)
	if _, err := s.file.ReadAt(data, at.start); err != nil {
		return m, err
	}
	err = m.UnmarshalJSON(data)
	return m, err
}

func (s *spool) add(l archive.Stored) error {
	data, err := l.Message.MarshalJSON()
	if err != nil {
		return err
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "siding-replay"); err != nil {
			return err
		}
		// Unlink the open file where the OS allows it, so that a killed process leaves no bodies on disk.
		s.unlinked = os.Remove(s.file.Name()) == nil
	}
	n, err := s.file.Write(data)
	s.spans[l.Place], s.size = span{s.size, int64(n)}, s.size+int64(n)
	return err
}

func (s *spool) close() error {
	if s.file == nil {
		return nil
	}
	err := s.file.Close()
	if !s.unlinked {
		err = errors.Join(err, os.Remove(s.file.Name()))
	}
	return err
}
