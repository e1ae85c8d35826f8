package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"path/filepath"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/internal/adopt"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

const (
	// minReceivers is the minimum number of concurrent receivers in a round. The queue counts as exhausted only when each of them
	// has had an empty receive.
	minReceivers = 4
	// maxRounds limits the rounds of a scan. It starts another round if SQS counts more messages than the scan has seen.
	maxRounds = 3
	// minRound is how long a round continues if new messages keep arriving.
	minRound = 3 * time.Second
)

// Session is one scan or replay of a folder's queue. Every message that it receives is stored in the
// folder, and stays hidden until Close. A folder has one session at a time.
type Session struct {
	// Progress, if set, is told how many messages have been seen. Calls do not overlap.
	Progress func(seen, depth int)

	queue  Queue
	folder Folder
	lock   *flock.Flock
	hidden *hidden

	mu     sync.Mutex
	writer *writer
	// sightings is keyed by a hash of the letter's ID.
	sightings map[key]sighting
	// copies maps a letter's ID to the SQS IDs of its other messages in the queue. One example is an original that was
	// replayed but not deleted.
	copies map[key][]key
}

// sighting identifies the queue's message for a letter. If the letter was replayed and came back, that message has a new
// SQS ID.
type sighting struct {
	sqsID  key
	replay int
	digest uint64
}

func digestOf(m message.Message) uint64 {
	var h maphash.Hash
	h.SetSeed(seeds[0])
	maphash.WriteComparable(&h, [2]string{m.Body, m.Key})
	for _, a := range m.Attributes {
		maphash.WriteComparable(&h, a)
	}
	return h.Sum64()
}

// Begin starts a session, which the caller must close.
func Begin(ctx context.Context, q Queue, f Folder) (*Session, error) {
	lock := flock.New(filepath.Join(f.Dir, lockFile), flock.SetPermissions(fileMode))
	if locked, err := lock.TryLock(); !locked {
		return nil, cmp.Or(err, fmt.Errorf("another scan or replay is using %s: wait for it to end", f.Dir))
	}
	f.Endpoint = aws.ToString(q.cfg.BaseEndpoint)
	w, err := newWriter(ctx, &f)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &Session{queue: q, folder: f, lock: lock, hidden: newHidden(ctx, q), writer: w, sightings: map[key]sighting{}, copies: map[key][]key{}}, nil
}

// Close makes every message that was not deleted visible again, even if ctx has been cancelled.
func (s *Session) Close(ctx context.Context) error {
	return errors.Join(s.hidden.release(ctx), s.lock.Close())
}

// Scan receives as many of the queue's messages as it can, and records the coverage in the folder.
func (s *Session) Scan(ctx context.Context) (Coverage, error) {
	before, err := s.depth(ctx)
	if err != nil {
		return Coverage{}, err
	}
	after := before
	for range maxRounds {
		seen := s.hidden.count()
		someWereHidden := after.InFlight > seen
		if err = s.receiveAll(ctx, after.Total()); err == nil {
			after, err = s.depth(ctx)
		}
		if s.folder.Coverage = coverageOf(s.hidden.count(), before, after, s.queue.FIFO); err != nil {
			s.folder.Depth, s.folder.Why = max(s.folder.Seen, before.Total()), whyInterrupted
		} else if someWereHidden && (s.folder.Why == whyUnknown || s.folder.Why == whyFIFO) {
			s.folder.Why = whyHidden // they became visible between the last receive and the count
		}
		if s.folder.Hidden() && s.hidden.receiver.mayHaveLostReply() {
			s.folder.Why = whyLostReply
		}
		if err != nil || s.folder.Whole() || s.folder.Seen == seen {
			break
		}
	}
	return s.folder.Coverage, errors.Join(err, s.folder.save())
}

// Poll receives the messages that have arrived since the last scan or poll, and estimates how many it missed. It takes a
// second or more.
func (s *Session) Poll(ctx context.Context) (missed int, _ error) {
	before, err := s.depth(ctx)
	if err != nil {
		return 0, err
	}
	if err := s.receiveAll(ctx, 0); err != nil {
		return 0, err
	}
	after, err := s.depth(ctx)
	seen := coverageOf(s.hidden.count(), before, after, s.queue.FIFO)
	return seen.Depth - seen.Seen, err
}

// Unseen estimates how many of the queue's messages the session has not received.
func (s *Session) Unseen(ctx context.Context) (int, error) {
	d, err := s.depth(ctx)
	return max(d.Total()-s.hidden.count(), 0), err
}

func (s *Session) depth(ctx context.Context) (sqsio.Depth, error) {
	d, err := s.queue.batches().Depth(ctx, s.queue.URL)
	if err != nil {
		err = fmt.Errorf("count the messages in %s: %w", s.queue.Name(), err)
	}
	return d, err
}

// receiveAll receives and stores messages until no new ones come. The depth is an estimate of the queue's size.
func (s *Session) receiveAll(ctx context.Context, depth int) error {
	began := time.Now()
	receivers, ctx := errgroup.WithContext(ctx)
	for range min(max((depth-s.hidden.count())/sqsio.MaxReceive, minReceivers), parallelCalls) {
		receivers.Go(func() error {
			// A message is received again if it could not be kept hidden. Once there are more repeats than messages,
			// assume that only repeats are left.
			for repeats := 0; ctx.Err() == nil && repeats <= s.hidden.count(); {
				fresh, size, err := s.hidden.receive(ctx)
				if size == 0 {
					return err
				}
				repeats += size - len(fresh)
				if err := s.store(ctx, fresh, depth); err != nil {
					return err
				}
				if size < sqsio.MaxReceive && s.hidden.count() >= depth && time.Since(began) > minRound {
					return nil // it has caught up
				}
			}
			return ctx.Err()
		})
	}
	return errors.Join(receivers.Wait(), s.writer.flush())
}

func (s *Session) store(ctx context.Context, records []sqsio.Record, depth int) error {
	letters, err := adopt.Queue{Ledger: ledger.Ledger{Table: s.folder.Table, Consumer: s.folder.Name()}}.Letters(ctx, records, time.Now())
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, l := range letters {
		// SQS does not say when a message was moved to a DLQ. The time when it was sent is the best estimate.
		l.FailedAt = cmp.Or(records[i].SentAt(), l.FailedAt)
		if err := s.writer.add(l); err != nil {
			return err
		}
		s.noteSighting(l, records[i].MessageID)
	}
	if s.Progress != nil {
		s.Progress(len(s.sightings), max(depth, len(s.sightings)))
	}
	return nil
}

func (s *Session) noteSighting(l letter.Letter, sqsID string) {
	id, latest := keyOf(l.ID), sighting{keyOf(sqsID), l.Replay, digestOf(l.Message)}
	if other, seen := s.sightings[id]; seen {
		if other.replay >= latest.replay {
			latest, other = other, latest
		}
		s.copies[id] = append(s.copies[id], other.sqsID)
	}
	s.sightings[id] = latest
}

// The methods below must not be called during a Scan or a Poll.

// Counts returns how many letters the session has added to the folder, and how many were already there.
func (s *Session) Counts() (added, earlier int) { return s.writer.added, s.writer.earlier }

// Saw reports whether the session has received a letter's message.
func (s *Session) Saw(id string) bool {
	_, seen := s.sightings[keyOf(id)]
	return seen
}

// CheckReceived returns an error unless m matches the message that the session received, and that message is still
// hidden.
func (s *Session) CheckReceived(m message.Message) error {
	switch seen := s.sightings[keyOf(m.ID)]; {
	case !s.hidden.has(seen.sqsID):
		return errors.New("its message could not be kept hidden, so someone else may have it: run this again")
	case seen.digest != digestOf(m):
		return errors.New("the folder's copy differs from the message in the queue: scan the queue into a new folder")
	default:
		return nil
	}
}

// Delete deletes from the queue every message that was received for the letters.
func (s *Session) Delete(ctx context.Context, ids []string) error {
	var sqsIDs []key
	for _, id := range ids {
		sqsIDs = append(append(sqsIDs, s.sightings[keyOf(id)].sqsID), s.copies[keyOf(id)]...)
	}
	if err := s.hidden.delete(ctx, sqsIDs); err != nil {
		return fmt.Errorf("letters were sent, and some are still in %s too, as they could not be deleted. The next replay tries again: %w", s.queue.Name(), err)
	}
	return nil
}
