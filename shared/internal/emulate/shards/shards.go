// Package shards is a Kinesis or DynamoDB stream in memory, whose shards can split, merge and roll
// over. The local stack and memstack both use it.
package shards

import (
	"cmp"
	"context"
	"crypto/md5"
	"fmt"
	"math/big"
	"slices"
	"sync"
	"time"

	"github.com/siding-dlq/siding/shared/internal/emulate/dynamo"
	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	"github.com/siding-dlq/siding/shared/message"
)

// defaultShards is the number of shards if the stage file does not give one.
const defaultShards = 2

// Stream implements poller.Shards. It keeps every record.
type Stream struct {
	source message.Source
	now    func() time.Time

	mu     sync.Mutex
	shards []*shard
	count  int
}

// shard holds the records whose key's MD5 hash is in the range [from, to).
type shard struct {
	poller.Shard
	from, to *big.Int
	closed   bool
	records  []poller.StreamRecord
}

// New returns a stream with n shards, or with defaultShards if n is zero.
func New(source message.Source, n int, now func() time.Time) *Stream {
	s, n := &Stream{source: source, now: now}, cmp.Or(n, defaultShards)
	boundary := func(i int) *big.Int {
		scaled := new(big.Int).Lsh(big.NewInt(int64(i)), 8*md5.Size)
		return scaled.Div(scaled, big.NewInt(int64(n)))
	}
	for i := range n {
		s.open(boundary(i), boundary(i+1))
	}
	return s
}

// open adds a shard, and closes its parents.
func (s *Stream) open(from, to *big.Int, parents ...*shard) {
	child := &shard{Shard: poller.Shard{ID: fmt.Sprintf("shardId-%012d", len(s.shards))}, from: from, to: to}
	for _, parent := range parents {
		parent.closed, child.Parents = true, append(child.Parents, parent.ID)
	}
	s.shards = append(s.shards, child)
}

// Put adds a Kinesis record. One with no key may go to any shard.
func (s *Stream) Put(key string, data []byte) message.StreamOrigin {
	return s.add(key, poller.StreamRecord{Key: key, Data: data})
}

// PutChange adds a DynamoDB record.
func (s *Stream) PutChange(c dynamo.Change) message.StreamOrigin {
	return s.add(string(c.Keys), poller.StreamRecord{Change: c})
}

func (s *Stream) add(key string, r poller.StreamRecord) message.StreamOrigin {
	s.mu.Lock()
	defer s.mu.Unlock()
	// As on AWS, sequence numbers are not consecutive, and a DynamoDB stream's numbers vary in length.
	s.count++
	if r.Arrived, r.Sequence = s.now(), fmt.Sprintf("49%044d0000000002", s.count); s.source == message.DynamoDB {
		r.Sequence = fmt.Sprint(995+s.count, "000000000000000001")
	}
	sum := md5.Sum([]byte(cmp.Or(key, r.Sequence)))
	hash := new(big.Int).SetBytes(sum[:])
	owner := s.shards[slices.IndexFunc(s.shards, func(sh *shard) bool { return !sh.closed && sh.from.Cmp(hash) <= 0 && hash.Cmp(sh.to) < 0 })]
	owner.records = append(owner.records, r)
	return message.StreamOrigin{Shard: owner.ID, Sequence: r.Sequence}
}

// Open returns the ids of the open shards, sorted by hash range.
func (s *Stream) Open() (ids []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sh := range slices.SortedFunc(slices.Values(s.shards), func(a, b *shard) int { return a.from.Cmp(b.from) }) {
		if !sh.closed {
			ids = append(ids, sh.ID)
		}
	}
	return ids
}

// Split replaces a shard with two. The second shard's hash range starts with at. If at is
// nil, the range is split in the middle.
func (s *Stream) Split(id string, at *big.Int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	parent := s.find(id)
	if parent == nil || parent.closed {
		return fmt.Errorf("there is no open shard %s", id)
	}
	if at == nil {
		at = new(big.Int).Add(parent.from, parent.to)
		at.Rsh(at, 1)
	}
	if at.Cmp(parent.from) <= 0 || at.Cmp(parent.to) >= 0 {
		return fmt.Errorf("the hash key %s is not inside %s", at, id)
	}
	s.open(parent.from, at, parent)
	s.open(at, parent.to, parent)
	return nil
}

// Merge replaces adjacent shards with one. Given a single shard, it replaces that shard with
// a new one, as DynamoDB does every few hours.
func (s *Stream) Merge(ids ...string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	parents := make([]*shard, len(ids))
	for i, id := range ids {
		if parents[i] = s.find(id); parents[i] == nil || parents[i].closed {
			return fmt.Errorf("there is no open shard %s", id)
		}
	}
	slices.SortFunc(parents, func(a, b *shard) int { return a.from.Cmp(b.from) })
	for i, next := range parents[1:] {
		if parents[i].to.Cmp(next.from) != 0 {
			return fmt.Errorf("%s and %s are not adjacent", parents[i].ID, next.ID)
		}
	}
	s.open(parents[0].from, parents[len(parents)-1].to, parents...)
	return nil
}

func (s *Stream) find(id string) *shard {
	if i := slices.IndexFunc(s.shards, func(sh *shard) bool { return sh.ID == id }); i >= 0 {
		return s.shards[i]
	}
	return nil
}

// List implements poller.Shards.
func (s *Stream) List(context.Context) (all []poller.Shard, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sh := range s.shards {
		all = append(all, sh.Shard)
	}
	return all, nil
}

// Read implements poller.Shards.
func (s *Stream) Read(_ context.Context, id, after string, limit int) (_ []poller.StreamRecord, ended bool, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sh := s.find(id)
	rest := sh.after(after)
	return rest[:min(limit, len(rest))], sh.closed && len(rest) == 0, nil
}

func (sh *shard) after(sequence string) []poller.StreamRecord {
	i, found := slices.BinarySearchFunc(sh.records, sequence, func(r poller.StreamRecord, sequence string) int {
		return cmp.Or(cmp.Compare(len(r.Sequence), len(sequence)), cmp.Compare(r.Sequence, sequence))
	})
	if found {
		i++
	}
	return sh.records[i:]
}

// Backlog counts the records that a mapping has not finished.
func (s *Stream) Backlog(read *poller.Checkpoints) (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sh := range s.shards {
		n += len(sh.after(read.After(sh.ID)))
	}
	return n
}
