package ops

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"iter"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	// blockValues is how many values are compressed together.
	blockValues = 256
	// runValues is how many values a sorter holds uncompressed.
	runValues = 64 * blockValues
)

// These constructors fail only for a bad option.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(128<<10))
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil)
		return d
	})
)

// packed is a list that is compressed in memory, so that a letter takes about 40 bytes instead of 1,000. It keeps only the
// exported fields of T.
type packed[T any] struct {
	blocks [][]byte
	// rest holds the values that do not yet fill a block.
	rest []T
	// err is the first failure to encode. The list cannot be read after one.
	err error
}

func (p *packed[T]) add(value T) {
	if p.rest = append(p.rest, value); len(p.rest) == blockValues {
		var data bytes.Buffer
		p.err = cmp.Or(p.err, gob.NewEncoder(&data).Encode(p.rest))
		p.blocks, p.rest = append(p.blocks, bytes.Clone(compressor().EncodeAll(data.Bytes(), nil))), nil
	}
}

// block returns the values in block n. Every block but the last has blockValues values.
func (p *packed[T]) block(n int) (values []T) {
	if n == len(p.blocks) {
		return p.rest
	}
	data, err := decompressor().DecodeAll(p.blocks[n], nil)
	if err = cmp.Or(err, gob.NewDecoder(bytes.NewReader(data)).Decode(&values)); err != nil {
		panic(err) // add wrote these bytes
	}
	return values
}

func (p *packed[T]) all(yield func(*T) bool) {
	for n := range len(p.blocks) + 1 {
		values := p.block(n)
		for i := range values {
			if !yield(&values[i]) {
				return
			}
		}
	}
}

// sorter sorts more values than would fit in memory uncompressed. It packs them in sorted runs, and merges those.
type sorter[T any] struct {
	compare func(a, b *T) int
	runs    []iter.Seq[*T]
	rest    []*T
	err     error
}

func (s *sorter[T]) add(value T) {
	if s.rest = append(s.rest, &value); len(s.rest) == runValues {
		slices.SortFunc(s.rest, s.compare)
		run := new(packed[T])
		for _, value := range s.rest {
			run.add(*value)
		}
		s.runs, s.rest, s.err = append(s.runs, run.all), nil, cmp.Or(s.err, run.err)
	}
}

// sorted returns the values in order. The sequence can be read many times.
func (s *sorter[T]) sorted() (iter.Seq[*T], error) {
	slices.SortFunc(s.rest, s.compare)
	return s.merge(append(s.runs, slices.Values(s.rest))), s.err
}

func (s *sorter[T]) merge(runs []iter.Seq[*T]) iter.Seq[*T] {
	if len(runs) == 1 {
		return runs[0]
	}
	return func(yield func(*T) bool) {
		next, stop := iter.Pull(s.merge(runs[:len(runs)/2]))
		defer stop()
		a, more := next()
		for b := range s.merge(runs[len(runs)/2:]) {
			for ; more && s.compare(a, b) <= 0; a, more = next() {
				if !yield(a) {
					return
				}
			}
			if !yield(b) {
				return
			}
		}
		for more && yield(a) {
			a, more = next()
		}
	}
}
