package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/semaphore"

	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// Reader reads a stage's archive. Reading changes nothing.
type Reader struct {
	store Store
	// bucket is the same as store. It is unset if the store is a folder.
	bucket blobstore.S3
	// listings limits how many ranges are listed at once, across all calls of List, because each page takes much memory.
	listings *semaphore.Weighted
}

// NewReader returns a reader of the archive in bucket.
func NewReader(client *s3.Client, bucket string) *Reader {
	store := blobstore.S3{API: client, Bucket: bucket}
	return &Reader{store, store, semaphore.NewWeighted(parallelLists)}
}

// Query selects letters. Its zero value selects all.
type Query struct {
	Consumer string
	// Since is the earliest FailedAt.
	Since time.Time
	// IDPrefix selects the letters whose ID starts with it.
	IDPrefix string
	// Objects, if not empty, lists the only objects to read. A missing object causes an fs.ErrNotExist error.
	Objects []string
	// Places, if not empty, lists the only lines to read. Use it instead of Objects. It must be sorted by Place.Compare.
	Places []Place
	// SkipMissing ignores any object in Objects or Places that does not exist.
	SkipMissing bool
	// Small is a hint that the objects are only a few kilobytes each. The scan then starts with more concurrent fetches.
	Small bool
}

func (q Query) namesObjects() bool { return len(q.Objects)+len(q.Places) > 0 }

func (q Query) hasPlace(p Place) bool {
	_, found := slices.BinarySearchFunc(q.Places, p, Place.Compare)
	return found || len(q.Places) == 0
}

// DamagedError names an object, or a line of one, that cannot be read.
type DamagedError struct {
	Key string
	// Line is 0 when the fault is in the object as a whole.
	Line int
	Err  error
}

func (e *DamagedError) Error() string {
	if e.Line > 0 {
		return fmt.Sprintf("archive object %q is damaged at line %d: %v", e.Key, e.Line, e.Err)
	}
	return fmt.Sprintf("archive object %q is damaged: %v", e.Key, e.Err)
}

func (e *DamagedError) Unwrap() error { return e.Err }

// Taints reports whether letters read from the object may be corrupt. Letters from an
// object that is only truncated are intact.
func (e *DamagedError) Taints() bool { return e.Line == 0 && !errors.Is(e.Err, io.ErrUnexpectedEOF) }

// Letters yields every stored copy of the letters that q selects, so a letter may appear twice. It continues after a
// *DamagedError, and stops after any other error.
func (r *Reader) Letters(ctx context.Context, q Query) iter.Seq2[letter.Letter, error] {
	return Scan(ctx, r, q, func(e *Entry) (letter.Letter, bool, error) {
		l, err := e.Letter()
		return l, true, err
	})
}

// Stored is a letter and where it was read from.
type Stored struct {
	letter.Letter
	Place
}

// keys yields the keys of the objects that may hold letters for q. It does not list
// days before q.Since.
func (r *Reader) keys(ctx context.Context, q Query) iter.Seq2[string, error] {
	if dir, ok := r.store.(folder); ok && !q.namesObjects() {
		return dir.keys(q.Consumer)
	}
	return func(yield func(string, error) bool) {
		if q.namesObjects() {
			objects := q.Objects
			for i, p := range q.Places {
				if i == 0 || p.Object != q.Places[i-1].Object {
					objects = append(objects, p.Object)
				}
			}
			for _, key := range objects {
				if !yield(key, nil) {
					break
				}
			}
			return
		}
		folders, err := r.folders(ctx, q)
		if err != nil {
			yield("", err)
			return
		}
		for _, folder := range folders {
			in := &s3.ListObjectsV2Input{Bucket: &r.bucket.Bucket, Prefix: &folder}
			if !q.Since.IsZero() {
				in.StartAfter = aws.String(folder + dayFolder(q.Since))
			}
			for page, err := range r.list(ctx, in) {
				if err != nil {
					yield("", err)
					return
				}
				for _, object := range page.Contents {
					key := aws.ToString(object.Key)
					if !isFolder(key) && !yield(key, nil) {
						return
					}
				}
			}
		}
	}
}

// folders returns the prefixes to list. Skipping to q.Since needs a separate listing
// for each consumer.
func (r *Reader) folders(ctx context.Context, q Query) (folders []string, err error) {
	switch {
	case q.Consumer != "":
		return []string{settings.LettersPrefixOf(q.Consumer)}, nil
	case q.Since.IsZero():
		return []string{settings.LettersPrefix}, nil
	}
	consumers, err := r.Consumers(ctx)
	for _, name := range consumers {
		folders = append(folders, settings.LettersPrefixOf(name))
	}
	return folders, err
}

func (r *Reader) list(ctx context.Context, in *s3.ListObjectsV2Input) iter.Seq2[*s3.ListObjectsV2Output, error] {
	return func(yield func(*s3.ListObjectsV2Output, error) bool) {
		for pages := s3.NewListObjectsV2Paginator(r.bucket.API, in); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				err = fmt.Errorf("list s3://%s/%s: %w", r.bucket.Bucket, *in.Prefix, err)
			}
			if !yield(page, err) || err != nil {
				return
			}
		}
	}
}

// Decode yields the letters in one object, and a *DamagedError for each part
// of it that cannot be read.
func Decode(key string, data []byte) iter.Seq2[letter.Letter, error] {
	return func(yield func(letter.Letter, error) bool) {
		for line, err := range lines(key, data) {
			var l letter.Letter
			if err == nil {
				l, err = line.Letter()
			}
			if !yield(l, err) {
				return
			}
		}
	}
}
