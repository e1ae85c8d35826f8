package ledger

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/siding-dlq/siding/shared/settings"
)

// maxPruned is how many messages' rows one call to Prune deletes. It limits time and memory.
const maxPruned = 10_000

// leftover holds the rows of a message that has no letter.
type leftover struct {
	statuses []Row
	outcomes []Key
	// inUse is true if one of the outcomes is recent.
	inUse bool
}

// Prune deletes the status and outcome rows of messages that have no letter, unless one of the message's rows has a timestamp
// after cutoff. It returns the number of messages pruned, and whether there may be more.
func (d DynamoDB) Prune(ctx context.Context, consumer string, hasLetter func(id string) bool, cutoff time.Time) (pruned int, more bool, err error) {
	l, found := Ledger{Consumer: consumer}, map[string]*leftover{}
	// spared holds the IDs whose rows are kept although they may have no letter: messages with a recent status row, and edited
	// copies that a status row refers to.
	spared := map[string]bool{}
	leftoverOf := func(id string) *leftover {
		if found[id] == nil && len(found) < maxPruned && !more {
			found[id] = &leftover{}
		}
		more = more || found[id] == nil
		return found[id]
	}
	err = decodeEach(withoutFence(l.readShards(ctx, settings.StatusRows, d.pages)), func(row Row, stored storedStatus) {
		id := messageOf(row)
		recent := stored.Claim.Until.After(cutoff) || slices.ContainsFunc(stored.Log, func(a Action) bool { return a.At.After(cutoff) })
		if stored.Claim.Copy != "" {
			spared[stored.Claim.Copy] = true
		}
		if hasLetter(id) {
			return
		}
		if recent {
			spared[id] = true
		} else if left := leftoverOf(id); left != nil {
			left.statuses = append(left.statuses, row)
		}
	})
	if err != nil {
		return 0, false, err
	}
	err = decodeEach(l.readShards(ctx, settings.OutcomeRows, d.pages), func(row Row, stored storedOutcome) {
		if hasLetter(stored.ID) || spared[stored.ID] {
			return
		}
		if left := leftoverOf(stored.ID); left != nil {
			left.outcomes, left.inUse = append(left.outcomes, row.Key), left.inUse || stored.At.After(cutoff)
		}
	})
	if err != nil {
		return 0, false, err
	}
	maps.DeleteFunc(found, func(id string, left *leftover) bool { return left.inUse || spared[id] })
	err = inChunks(slices.Collect(maps.Values(found)), 1, func(one []*leftover) error { return d.remove(ctx, one[0]) })
	return len(found), more, err
}

// remove deletes the outcomes first. Without its status row a message's replays are numbered from 1 again, and an old outcome
// would be mistaken for the outcome of a new replay.
func (d DynamoDB) remove(ctx context.Context, left *leftover) error {
	for _, key := range left.outcomes {
		if _, err := d.API.DeleteItem(ctx, &dynamodb.DeleteItemInput{TableName: &d.Name, Key: keyItem(key)}); err != nil {
			return wrap("write", err)
		}
	}
	for _, row := range left.statuses {
		if err := d.Release(ctx, row.Key, row.Serial); err != nil {
			return err
		}
	}
	return nil
}
