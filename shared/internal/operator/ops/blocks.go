package ops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/settings"
)

// BlockState says what a blocked key is waiting for.
type BlockState string

// The states of a blocked key.
const (
	BlockWaiting      BlockState = "waiting"
	BlockReplaying    BlockState = "replaying"
	BlockArchiving    BlockState = "archiving"
	BlockUnchecked    BlockState = "unchecked"
	BlockLetterGone   BlockState = "letter-gone"
	BlockLetterErased BlockState = "letter-erased"
	BlockDraining     BlockState = "draining"
	BlockStopped      BlockState = "stopped"
)

// Explain completes a sentence about the key.
func (s BlockState) Explain() string {
	return map[BlockState]string{
		BlockWaiting:      "waits until its letter is replayed or discarded",
		BlockReplaying:    "waits for its letter's replay",
		BlockArchiving:    "waits behind a letter that is not archived yet",
		BlockUnchecked:    "waits behind a letter that could not be looked up",
		BlockLetterGone:   "waits behind a letter that no longer exists",
		BlockLetterErased: "waits behind a letter that was erased",
		BlockDraining:     "is released, and its messages are running in order",
		BlockStopped:      "should be running, but its messages have stopped moving",
	}[s]
}

// NeedsRelease reports whether only `siding release` will move the key on.
func (s BlockState) NeedsRelease() bool {
	return s == BlockLetterGone || s == BlockLetterErased || s == BlockStopped
}

// BlockedKey is an ordering key whose messages are parked, in a consumer with strict_order.
type BlockedKey struct {
	// Key is for display: a long key is cut, and bytes that are not UTF-8 become "?". It is masked as it is in its
	// letter. If the consumer has a mask and the letter cannot be read, the whole key is masked.
	Key     string `json:"key"`
	Waiting int    `json:"waiting"`
	// Letter is the ID of the letter that the key waits behind. It is empty once the consumer has released the key.
	Letter string     `json:"letter,omitempty"`
	Since  time.Time  `json:"since"`
	State  BlockState `json:"state"`
}

// Blocks is the state of a consumer's strict order.
type Blocks struct {
	// BlockedKeys lists first the keys that need a release. Apart from that, the oldest come first.
	BlockedKeys []BlockedKey `json:"blocked_keys,omitempty"`
	// Releases are the latest 20 uses of `siding release`, oldest first.
	Releases []Action `json:"releases,omitempty"`
	// BlocksUnknown is why the other fields are missing or incomplete.
	BlocksUnknown string `json:"blocked_keys_unknown,omitempty"`
}

// maxBlocksShown is how many keys a table lists.
const maxBlocksShown = 20

// FirstBlocked returns the keys that a table lists.
func (b Blocks) FirstBlocked() []BlockedKey {
	return b.BlockedKeys[:min(len(b.BlockedKeys), maxBlocksShown)]
}

// Parked counts the messages of all blocked keys.
func (b Blocks) Parked() (n int) {
	for _, k := range b.BlockedKeys {
		n += k.Waiting
	}
	return n
}

// LastRelease returns the latest release, or nil.
func (b Blocks) LastRelease() *Action {
	if len(b.Releases) == 0 {
		return nil
	}
	return &b.Releases[len(b.Releases)-1]
}

// addBlocks fills in the blocked keys of each consumer with strict_order.
func (v View) addBlocks(ctx context.Context, statuses []ConsumerStatus) (errs []error) {
	s := v.Stage
	for i, c := range s.Consumers {
		if !c.StrictOrder {
			continue
		}
		status := &statuses[i]
		keys, err := v.blockedKeys(ctx, c, status.QueuesUnknown == "" && status.Retrying == 0)
		log, logErr := s.ledgerOf(c.Name).Releases(ctx)
		if err = cmp.Or(err, logErr); err != nil {
			errs = append(errs, fmt.Errorf("read the blocked keys of %s: %w", c.Name, err))
		}
		status.Blocks = Blocks{keys, log.Log, errorText(err)}
	}
	return errs
}

// letterDelay is how long a letter may take to reach the DLQ after its key is blocked, and to be counted there.
const letterDelay = 2 * time.Minute

// blockedKeys reads a consumer's blocked keys. wasIdle says that its retry queue was empty a moment ago. A released key that is
// making progress always has a message in that queue. So a released key is stuck if the queue is empty both before and after the
// key's row is read.
func (v View) blockedKeys(ctx context.Context, c settings.DeployedConsumer, wasIdle bool) (keys []BlockedKey, _ error) {
	s := v.Stage
	blocks, err := s.ledgerOf(c.Name).ActiveBlocks(ctx)
	if err != nil || len(blocks) == 0 {
		return nil, err
	}
	// Count the DLQ before reading the archive, so that a letter moving from one to the other is not missed.
	depths, depthsErr := s.queueDepths(ctx, c, nil)
	letters, damage, lettersErr := s.findBlocking(ctx, c.Name, blocks)
	shown := v.shownKeys(ctx, c.Name, blocks, letters)
	for hash, b := range blocks {
		key := BlockedKey{Key: shown[hash], Waiting: b.Waiting(), Letter: b.Letter, Since: b.Since}
		switch l, found := letters[b.Letter]; {
		case l.status == StatusOpen:
			key.State = BlockWaiting
		case l.status == StatusReplaying:
			key.State = BlockReplaying
		case (found || b.Letter == "") && wasIdle && depthsErr == nil && depths.Retrying == 0:
			key.State = BlockStopped
		case found || b.Letter == "":
			key.State = BlockDraining
		case b.LetterIsErased():
			key.State = BlockLetterErased
		case lettersErr != nil || depthsErr != nil || len(damage) > 0:
			key.State = BlockUnchecked
		case depths.DLQ > 0 || s.clock.Now().Sub(b.Since) < letterDelay:
			key.State = BlockArchiving
		default:
			key.State = BlockLetterGone
		}
		keys = append(keys, key)
	}
	rank := map[bool]int{true: -1}
	slices.SortFunc(keys, func(a, b BlockedKey) int {
		return cmp.Or(rank[a.State.NeedsRelease()]-rank[b.State.NeedsRelease()], a.Since.Compare(b.Since), cmp.Compare(a.Key, b.Key))
	})
	if isDenied(lettersErr) { // the overview policy may not read letters
		lettersErr = nil
	}
	return keys, cmp.Or(depthsErr, lettersErr)
}

// shownKeys returns the key of each block as it may be shown.
func (v View) shownKeys(ctx context.Context, consumer string, blocks map[string]ledger.Block, letters map[string]blockingLetter) map[string]string {
	shown, byPlace := map[string]string{}, map[archive.Place]string{}
	for hash, b := range blocks {
		shown[hash] = v.maskWhole(consumer, b.Key)
		if l, found := letters[b.Letter]; found && shown[hash] != b.Key {
			byPlace[l.place] = hash
		}
	}
	// An error leaves the remaining keys masked whole, which is no reason to fail a status.
	_ = v.Stage.search(Filter{}).load(ctx, slices.Collect(maps.Keys(byPlace)), func(l archive.Stored) error {
		hash := byPlace[l.Place]
		l.Message.Key = blocks[hash].Key
		masked, _ := v.Mask(Letter{Letter: l.Letter})
		shown[hash] = masked.Message.Key
		return nil
	})
	return shown
}

// blockingLetter is an archived letter that a key waits behind.
type blockingLetter struct {
	status Status
	place  archive.Place
}

// findBlocking finds the blocks' letters in the archive, and returns them by ID.
func (s *Stage) findBlocking(ctx context.Context, consumer string, blocks map[string]ledger.Block) (map[string]blockingLetter, Damage, error) {
	wanted, oldest := map[string]bool{}, s.clock.Now()
	for _, b := range blocks {
		if b.Letter != "" {
			wanted[b.Letter], oldest = true, earlier(oldest, b.Since)
		}
	}
	if len(wanted) == 0 {
		return nil, nil, nil
	}
	// A key is blocked at the moment that its letter is made, so there is no need to read older days.
	search := s.search(Filter{Consumer: consumer, Since: oldest.Add(-24 * time.Hour)})
	search.wholeHeads = true
	copies, err := latest(ctx, search, func(c *storedCopy) *storedCopy {
		if !wanted[c.head.ID] {
			return nil
		}
		return new(*c)
	})
	if err != nil {
		return nil, search.damage, err
	}
	letters := map[string]blockingLetter{}
	for _, c := range copies {
		if c != nil {
			letters[c.head.ID] = blockingLetter{c.head.Status, c.place}
		}
	}
	return letters, search.damage, nil
}
