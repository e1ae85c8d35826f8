package ops

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/settings"
)

// parallelObjects is how many objects an erase holds in memory at once.
const parallelObjects = 16

// objectWalk visits every version of a bucket's objects, and notes those that it cannot.
type objectWalk struct {
	bucket blobstore.S3

	mu sync.Mutex
	// done holds the versions that need no further visit.
	done map[blobstore.Version]bool
	// unreached says what went wrong, by key.
	unreached map[string]string
}

func newObjectWalk(bucket blobstore.S3) *objectWalk {
	return &objectWalk{bucket: bucket, done: map[blobstore.Version]bool{}, unreached: map[string]string{}}
}

// visitor is called from several goroutines. It returns true if later walks may skip the version.
type visitor func(v blobstore.Version, data []byte) (done bool, err error)

// walk visits the current versions under a prefix, and only then lists the old ones. So it also sees
// each version that was replaced meanwhile, by the visitor or by anyone else.
func (w *objectWalk) walk(ctx context.Context, prefix string, visit visitor) error {
	if err := w.visitAll(ctx, w.bucket.Current(ctx, prefix), visit); err != nil {
		return err
	}
	old, err := w.bucket.Old(ctx, prefix)
	if err != nil {
		return err
	}
	return w.visitAll(ctx, func(yield func(blobstore.Version, error) bool) {
		for _, v := range old {
			if !yield(v, nil) {
				return
			}
		}
	}, visit)
}

func (w *objectWalk) visitAll(ctx context.Context, versions iter.Seq2[blobstore.Version, error], visit visitor) error {
	visits, ctx := errgroup.WithContext(ctx)
	visits.SetLimit(parallelObjects)
	for v, err := range versions {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return cmp.Or(visits.Wait(), err)
		}
		w.mu.Lock()
		skip := w.done[v] || strings.HasSuffix(v.Key, "/") // the S3 console makes such objects for folders
		w.mu.Unlock()
		if !skip {
			visits.Go(func() error { return w.visitOne(ctx, v, visit) })
		}
	}
	return visits.Wait()
}

func (w *objectWalk) visitOne(ctx context.Context, v blobstore.Version, visit visitor) error {
	v, data, err := w.bucket.Read(ctx, v)
	done := false
	if err == nil {
		done, err = visit(v, data)
	}
	_, damaged := errors.AsType[*archive.DamagedError](err)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, blobstore.ErrChanged): // the next walk sees what is there now
		return nil
	case damaged, errors.Is(err, blobstore.ErrCold), errors.Is(err, blobstore.ErrProtected):
		w.note(v, err)
		done = true
	case err != nil:
		return err
	}
	if done {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.done[v] = true
	}
	return nil
}

// remove deletes a version of a letters object or a summary. It never deletes a version that another erase has
// written meanwhile.
//
// The only hard case is an old null version in a bucket whose versioning is suspended. Each write there becomes
// the null version, so deleting that ID could delete another run's rewrite. S3 has no conditional delete of an old
// version. Instead, remove conditionally writes the object's current bytes again, which replaces the old null
// version.
func (w *objectWalk) remove(ctx context.Context, v blobstore.Version) error {
	if v.ID != blobstore.NullVersion {
		return w.bucket.Remove(ctx, v)
	}
	if suspended, err := w.bucket.IsVersioningSuspended(ctx); err != nil {
		return err
	} else if !suspended {
		return w.bucket.Remove(ctx, v)
	}
	current, data, err := w.bucket.Read(ctx, blobstore.Version{Key: v.Key})
	if errors.Is(err, fs.ErrNotExist) {
		return w.bucket.Remove(ctx, v) // no erase writes to a deleted object
	} else if err != nil {
		return err
	}
	return w.bucket.Replace(ctx, current, data)
}

// letters visits every copy of every letter. It notes damage, and goes on.
func (w *objectWalk) letters(ctx context.Context, visit func(blobstore.Version, *archive.Entry) error) error {
	return w.walk(ctx, settings.LettersPrefix, func(v blobstore.Version, data []byte) (bool, error) {
		for e, err := range archive.Entries(v.Key, data) {
			if err == nil {
				err = visit(v, e)
			}
			if err != nil {
				w.note(v, err)
			}
		}
		return false, nil
	})
}

func (w *objectWalk) note(v blobstore.Version, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.unreached[v.Key] = err.Error(); !v.IsCurrent() {
		w.unreached[v.Key] += " (version " + v.ID + ")"
	}
}

func (w *objectWalk) problems() []string { return slices.Sorted(maps.Values(w.unreached)) }
