package archive

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"iter"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/siding-dlq/siding/shared/letter"
)

const (
	// readAhead is how many objects are fetched at once. The higher readAheadSmall applies to objects under
	// smallBytes, whose cost is mostly the round trip.
	readAhead, readAheadSmall = 16, 64
	smallBytes                = 16 << 10
	// A batch is the part of an object that is decoded ahead of the caller. It is limited
	// in bytes as well as letters, because a small object can decompress to gigabytes.
	batchLetters = 1000
	batchBytes   = 4 << 20
)

// Pick converts an entry to the value that a scan yields, or returns false to skip it.
// It is called from several goroutines and must not keep the entry.
type Pick[T any] func(*Entry) (T, bool, error)

type result[T any] struct {
	value T
	err   error
}

// Scan is like Reader.Letters, for a caller that needs only a part of each letter. It decodes objects in parallel, but yields
// in the archive's order.
func Scan[T any](ctx context.Context, r *Reader, q Query, pick Pick[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		s := scan[T]{r, q, pick, semaphore.NewWeighted(readAheadSmall)}
		// Only a few objects are decoded ahead, as their letters can take far more memory than their data.
		downloads, objects := make(chan chan download, readAheadSmall), make(chan chan []result[T], runtime.GOMAXPROCS(0))
		go s.fetchAll(ctx, downloads)
		go s.decodeAll(ctx, downloads, objects)
		for batches := range objects {
			for batch := range batches {
				for _, got := range batch {
					_, damage := errors.AsType[*DamagedError](got.err)
					if !yield(got.value, got.err) || (got.err != nil && !damage) {
						return
					}
				}
			}
		}
		if err := ctx.Err(); err != nil {
			yield(*new(T), err)
		}
	}
}

type scan[T any] struct {
	*Reader
	Query
	pick Pick[T]
	// window limits how many objects are being fetched or are waiting to be decoded.
	window *semaphore.Weighted
}

// download is a fetched object. Its weight is how much of the window it has acquired.
type download struct {
	key    string
	data   []byte
	err    error
	weight int64
}

// fetchAll starts fetching each object, in order. It guesses each object's size from the last object that arrived.
func (s scan[T]) fetchAll(ctx context.Context, downloads chan<- chan download) {
	defer close(downloads)
	var small atomic.Bool
	small.Store(s.Small)
	for key, err := range s.keys(ctx, s.Query) {
		d, done := download{key: key, err: err, weight: readAheadSmall / readAhead}, make(chan download, 1)
		if small.Load() {
			d.weight = 1
		}
		if s.window.Acquire(ctx, d.weight) != nil || !send(ctx, downloads, done) {
			return
		}
		go func() {
			if d.err == nil {
				d.data, d.err = s.store.Get(ctx, key)
				small.Store(len(d.data) < smallBytes)
			}
			done <- d
		}()
	}
}

func (s scan[T]) decodeAll(ctx context.Context, downloads <-chan chan download, objects chan<- chan []result[T]) {
	defer close(objects)
	for done := range downloads {
		d, batches := <-done, make(chan []result[T], 1)
		if !send(ctx, objects, batches) {
			return
		}
		s.window.Release(d.weight)
		go func() {
			defer close(batches)
			switch {
			case d.err == nil:
				s.decode(ctx, d.key, d.data, batches)
			case (s.namesObjects() && !s.SkipMissing) || !errors.Is(d.err, fs.ErrNotExist): // ignore an object that expired after it was listed
				batches <- []result[T]{{err: d.err}}
			}
		}()
	}
}

func (s scan[T]) decode(ctx context.Context, key string, data []byte, batches chan<- []result[T]) {
	var entry Entry
	var batch []result[T]
	size, ruledOut := 0, s.ruledOut()
	for line, err := range lines(key, data) {
		if err == nil && (!s.hasPlace(line.Place) || ruledOut(line.text)) {
			continue
		}
		got, keep := result[T]{err: err}, false
		if got.err == nil {
			got.err = entry.read(line)
		}
		if got.err == nil && !entry.Head.FailedAt.Before(s.Since) && strings.HasPrefix(entry.Head.ID, s.IDPrefix) {
			got.value, keep, got.err = s.pick(&entry)
		}
		if keep || got.err != nil {
			batch, size = append(batch, got), size+len(line.text)
		}
		if len(batch) == batchLetters || size >= batchBytes {
			if !send(ctx, batches, batch) {
				return
			}
			batch, size = nil, 0
		}
	}
	send(ctx, batches, batch)
}

// ruledOut returns a quick test for lines that q.IDPrefix excludes, so that they need not be decoded. The test only excludes a
// line whose first fields are laid out exactly as this release writes them.
func (q Query) ruledOut() func(text []byte) bool {
	if q.IDPrefix == "" {
		return func([]byte) bool { return false }
	}
	start := []byte(`{"version":` + strconv.Itoa(letter.Version) + `,"consumer":"`)
	return func(text []byte) bool {
		text, usual := bytes.CutPrefix(text, start)
		_, text, _ = bytes.Cut(text, []byte(`"`))
		text, idNext := bytes.CutPrefix(text, []byte(`,"id":"`))
		id, _, whole := bytes.Cut(text, []byte(`"`))
		return usual && idNext && whole && !bytes.Contains(id, []byte(`\`)) && !bytes.HasPrefix(id, []byte(q.IDPrefix))
	}
}

func send[T any](ctx context.Context, to chan<- T, value T) bool {
	select {
	case to <- value:
		return true
	case <-ctx.Done():
		return false
	}
}
