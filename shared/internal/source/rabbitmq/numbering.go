package rabbitmq

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/source"
)

const (
	// The ledger call may take 1/ledgerShare of the remaining time, which leaves most of the time for sending.
	ledgerShare        = 4
	randomSuffixLength = 8
)

// numbering gives identical messages different IDs. An event has no delivery tag, and two messages may be equal in every
// property, so the ledger counts them and each gets a number.
type numbering struct {
	source.Deps
	letterDays int
}

// number implements stream.Config.Number. If the ledger cannot count a message, the message gets a
// random suffix. That may cause an extra letter, but it never hides a letter or delays the batch.
func (n numbering) number(ctx context.Context, arrivals map[string]ledger.Arrivals) (map[string][]string, error) {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/ledgerShare)
		defer cancel()
	}
	firsts, err := n.Ledger.NumberEqual(ctx, arrivals, n.Now(), n.letterDays)
	ids := map[string][]string{}
	for _, shared := range slices.Sorted(maps.Keys(arrivals)) { // sorted, so that a simulation repeats exactly
		a := arrivals[shared]
		first, counted := firsts[shared]
		for i := range int64(a.Repeated + a.New) {
			id := shared
			if !counted {
				id += suffixSeparator + strings.ToLower(rand.Text()[:randomSuffixLength])
			} else if first+i > 1 {
				id += fmt.Sprint(suffixSeparator, first+i)
			}
			ids[shared] = append(ids[shared], id)
		}
	}
	return ids, err
}
