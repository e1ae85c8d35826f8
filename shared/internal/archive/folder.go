package archive

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"

	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/settings"
)

// Store is where an archive's objects are read from: a bucket, or a folder on this machine.
type Store interface {
	Get(ctx context.Context, key string) ([]byte, error)
	Read(ctx context.Context, v blobstore.Version) (blobstore.Version, []byte, error)
	ETag(ctx context.Context, key string) (string, error)
}

// Store returns where the archive's objects are.
func (r *Reader) Store() Store { return r.store }

// NewFolderReader returns a reader of the objects in a local folder. Each file's path in the folder is its key. The reader
// supports Scan and Letters, but not the methods that list a bucket.
func NewFolderReader(dir string) *Reader { return &Reader{store: folder(dir)} }

type folder string

func (f folder) Get(_ context.Context, key string) ([]byte, error) {
	return os.ReadFile(filepath.Join(string(f), key))
}

func (f folder) Read(ctx context.Context, v blobstore.Version) (blobstore.Version, []byte, error) {
	data, err := f.Get(ctx, v.Key)
	v.ETag = v.Key
	return v, data, err
}

// ETag returns the key. That is a valid ETag, because the key contains a hash of the data and a folder's objects never change.
func (f folder) ETag(_ context.Context, key string) (string, error) { return key, nil }

// keys yields the keys of a consumer's objects. If consumer is empty, it yields every consumer's keys. It skips other files,
// such as those that a file manager leaves.
func (f folder) keys(consumer string) iter.Seq2[string, error] {
	prefix := settings.LettersPrefix
	if consumer != "" {
		prefix = settings.LettersPrefixOf(consumer)
	}
	return func(yield func(string, error) bool) {
		_ = fs.WalkDir(os.DirFS(string(f)), path.Clean(prefix), func(key string, file fs.DirEntry, err error) error {
			isObject := err == nil && !file.IsDir() && path.Ext(key) == ".gz" && file.Name()[0] != '.'
			if (isObject || (err != nil && !errors.Is(err, fs.ErrNotExist))) && !yield(key, err) {
				return fs.SkipAll
			}
			return nil
		})
	}
}
