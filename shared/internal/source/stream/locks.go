package stream

import (
	"context"
	"encoding/json"
	"math/big"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
)

const parallelCalls = 16

func isLocked(r *Record) bool { return r.lock.Ticket != 0 }

// readLocks gives each ordered record its key's lock.
func (b *batch) readLocks(ctx context.Context) error {
	byScope := map[string][]*Record{}
	for _, r := range b.records {
		if r.OrderingKey != "" {
			byScope[r.LockScope] = append(byScope[r.LockScope], r)
		}
	}
	var reads errgroup.Group
	reads.SetLimit(parallelCalls)
	for scope, records := range byScope {
		reads.Go(func() error {
			locks, err := b.locksOf(ctx, scope, records)
			if len(locks) > 0 {
				for _, r := range records {
					r.lock = locks[ledger.HashKey(r.Message.Key)]
				}
			}
			return err
		})
	}
	return reads.Wait()
}

// manyLocksLast is how long a scope is assumed to have many locks after a listing has shown that it does.
const manyLocksLast = time.Second

// locksOf returns the locks of a scope's records, and perhaps other locks. It first tries to list the scope's locks, which is
// cheap. If there are too many to list, it looks up each key, and skips the listing for a while.
func (s *Source) locksOf(ctx context.Context, scope string, records []*Record) (map[string]ledger.LockedKey, error) {
	if at, ok := s.manyLocksAt.Load(scope); !ok || s.deps.Now().Sub(at.(time.Time)) >= manyLocksLast {
		if locks, more, err := s.deps.Ledger.LockedKeys(ctx, scope); err != nil || !more {
			return locks, err
		}
		s.manyLocksAt.Store(scope, s.deps.Now())
	}
	keys := make([]string, len(records))
	for i, r := range records {
		keys[i] = r.Message.Key
	}
	return s.deps.Ledger.LockedAmong(ctx, scope, keys)
}

// raiseLocks packs each key's envelopes, and writes the key's lock. The key's last envelope will release that lock.
func (b *batch) raiseLocks(ctx context.Context, diversions []*diversion) {
	ctx, cancel := awsdeps.WithHalfDeadline(ctx)
	defer cancel()
	// Tickets come from the clock, so that they keep rising after a key's row is deleted.
	fresh := b.deps.Now().UnixMicro()
	var writes errgroup.Group
	writes.SetLimit(parallelCalls)
	for _, v := range diversions {
		last := v.records[len(v.records)-1]
		if last.OrderingKey == "" {
			continue
		}
		scope, key := last.LockScope, ledger.HashKey(last.Message.Key)
		v.lock = last.lock
		v.lock.Ticket, v.lock.Position = max(fresh, v.lock.Ticket+1), b.positionOf(last)
		if v.lock.FirstTally == 0 {
			v.lock.FirstTally, v.lock.LastTally = v.lock.Ticket, v.lock.Ticket
		}
		v.envelopes = handoff.Pack(v.envelopes, b.deps.Sender.Queues.Pack)
		for i := range v.envelopes {
			if e := &v.envelopes[i]; len(e.Followers) > 0 {
				e.Tally = ledger.Tally{Scope: scope, Key: key, Count: v.lock.LastTally}
				v.lock.LastTally += int64(len(e.Followers))
			}
		}
		v.envelopes[len(v.envelopes)-1].KeyLock = ledger.KeyLock{Scope: scope, Key: key, Ticket: v.lock.Ticket}
		writes.Go(func() error {
			v.err = b.deps.Ledger.Raise(ctx, scope, key, v.lock)
			return nil
		})
	}
	_ = writes.Wait() // each diversion has its own error
}

// positionOf returns a record's position as a JSON number, which may not start with a zero.
func (b *batch) positionOf(r *Record) json.Number {
	_, sequence := b.config.Position(r.Message.Origin)
	if n, ok := new(big.Int).SetString(sequence, 10); ok {
		return json.Number(n.String())
	}
	return "0"
}

// resendToUnlock makes sure that an envelope carries the current ticket of each locked key. After this
// process diverted a key's last record, another process may have raised the lock's ticket without
// sending an envelope. In that case the record is sent again.
func (b *batch) resendToUnlock() {
	last := map[string]*Record{}
	for _, r := range b.records {
		last[r.OrderingKey] = r
	}
	for _, r := range last {
		if isLocked(r) && r.lock.Ticket != r.sentTicket {
			r.done = false
		}
	}
}
