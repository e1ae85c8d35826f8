package memstack

import (
	"context"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/siding-dlq/siding/shared/internal/blobstore"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
)

// Bucket is a bucket in memory.
type Bucket struct {
	stage   *Stage
	mu      sync.Mutex
	objects map[string][]byte
}

// do simulates an S3 call on one object. Unless a fault stops the call, it runs apply with the bucket locked.
func (b *Bucket) do(ctx context.Context, action, key string, apply func() error) error {
	return b.stage.callStore(ctx, Call{S3, fakesqs.Call{Action: action, Queue: key}}, func([]string) error {
		b.mu.Lock()
		defer b.mu.Unlock()
		return apply()
	})
}

// Put implements blobstore.Store.
func (b *Bucket) Put(ctx context.Context, key string, data []byte) error {
	return b.do(ctx, "Put", key, func() error {
		b.objects[key] = slices.Clone(data)
		return nil
	})
}

// Create implements blobstore.Store.
func (b *Bucket) Create(ctx context.Context, key string, data []byte) error {
	return b.do(ctx, "Create", key, func() error {
		if _, exists := b.objects[key]; exists {
			return fmt.Errorf("%s: %w", key, fs.ErrExist)
		}
		b.objects[key] = slices.Clone(data)
		return nil
	})
}

// Delete implements blobstore.Store.
func (b *Bucket) Delete(ctx context.Context, key string) error {
	return b.do(ctx, "Delete", key, func() error {
		delete(b.objects, key)
		return nil
	})
}

// Get implements blobstore.Store.
func (b *Bucket) Get(ctx context.Context, key string) (data []byte, err error) {
	err = b.do(ctx, "Get", key, func() error {
		var ok bool
		if data, ok = b.objects[key]; !ok {
			return fmt.Errorf("%s: %w", key, fs.ErrNotExist)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}

// Current yields the objects under a prefix, in order of key. It is not recorded and cannot fail.
func (b *Bucket) Current(_ context.Context, prefix string) iter.Seq2[blobstore.Version, error] {
	return func(yield func(blobstore.Version, error) bool) {
		for _, key := range slices.Sorted(maps.Keys(b.Objects(prefix))) {
			if !yield(blobstore.Version{Key: key}, nil) {
				return
			}
		}
	}
}

// Objects returns the objects under a prefix, by key. It is not recorded and cannot fail.
func (b *Bucket) Objects(prefix string) map[string][]byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	found := maps.Clone(b.objects)
	maps.DeleteFunc(found, func(key string, _ []byte) bool { return !strings.HasPrefix(key, prefix) })
	return found
}

// Remove deletes an object.
func (b *Bucket) Remove(key string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.objects, key)
}
