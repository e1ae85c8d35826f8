package rabbitmq

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/ledger"
)

const (
	// retryWindow is how long the IDs of a failed batch are kept. Lambda retries within seconds.
	// After longer, another process may have acknowledged the batch.
	retryWindow = time.Minute
	// ledgerShare leaves most of the time for sending: the ledger gets one part in this many.
	ledgerShare        = 4
	randomSuffixLength = 8
)

// numbering gives the equal messages of a batch different IDs as they leave the broker, so that
// one's letter does not hide another's.
//
// An event has no delivery tag, and all properties of two messages may be equal. So messages are
// counted in the ledger, and a number is used again only for a message that is marked redelivered,
// or whose batch this process has just failed. Lambda may retry a batch without that mark.
type numbering struct {
	*Source
	deliveries []*engine.Delivery
	tracker    engine.Tracker
	// ids holds, by shared ID, the IDs given out in this batch or in its failed deliveries.
	ids map[string][]string
	// partlySent is set if an earlier worker sent some of the batch. Which numbers it used is not
	// known, so none is used again.
	partlySent bool
	renamed    bool
}

type failedIDs struct {
	ids []string
	at  time.Time
}

// numberingOf returns a batch's numbering, with the IDs that its messages had in a failed batch.
// They are taken even by messages that now succeed, so that no later message gets them.
func (s *Source) numberingOf(deliveries []*engine.Delivery) *numbering {
	n := &numbering{Source: s, deliveries: deliveries, ids: map[string][]string{}}
	now := s.Now()
	maps.DeleteFunc(s.unacknowledged, func(_ string, f failedIDs) bool { return now.Sub(f.at) > retryWindow })
	for _, d := range deliveries {
		shared := d.Message.ID
		if f := s.unacknowledged[shared]; len(f.ids) > 0 {
			n.ids[shared], s.unacknowledged[shared] = append(n.ids[shared], f.ids[0]), failedIDs{f.ids[1:], f.at}
		}
	}
	return n
}

// keepForRetry remembers the IDs of a batch that failed.
func (n *numbering) keepForRetry() {
	if n.unacknowledged == nil {
		n.unacknowledged = map[string]failedIDs{}
	}
	for shared, ids := range n.ids {
		n.unacknowledged[shared] = failedIDs{slices.Concat(ids, n.unacknowledged[shared].ids), n.Now()}
	}
}

// Rename implements engine.Renamer. RabbitMQ messages have no key, so the engine calls it only
// once all have run. It covers those bound for the retry queue too.
func (n *numbering) Rename(ctx context.Context) {
	if n.renamed {
		return
	}
	n.renamed = true
	leaving, arrivals := map[string][]*engine.Delivery{}, map[string]ledger.Arrivals{}
	for _, d := range n.deliveries {
		// A replay has its letter's ID, and a message with no id has a random one.
		if d.State == engine.Finished || d.Replay > 0 || propertiesOf(d.Message.Origin.RabbitMQ).messageID == "" {
			continue
		}
		shared := d.Message.ID
		leaving[shared] = append(leaving[shared], d)
		known, a := len(n.ids[shared]), arrivals[shared]
		switch {
		case len(leaving[shared]) <= known:
			continue
		case d.Redelivered && known == 0 && !n.partlySent:
			a.Repeated++
		default:
			a.New++
		}
		arrivals[shared] = a
	}
	n.addIDs(ctx, arrivals)
	for shared, equal := range leaving {
		for i, d := range equal {
			if id := n.ids[shared][i]; id != shared {
				d.Message.ID = id
			}
		}
	}
}

// addIDs adds an ID for each arrival. One that the ledger cannot number gets a random suffix,
// which may make an extra letter, but hides none and does not hold up the batch.
func (n *numbering) addIDs(ctx context.Context, arrivals map[string]ledger.Arrivals) {
	if len(arrivals) == 0 {
		return
	}
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/ledgerShare)
		defer cancel()
	}
	firsts, err := n.Ledger.NumberEqual(ctx, arrivals, n.Now(), n.letterDays)
	if err != nil {
		n.tracker.Report("number equal messages", "", err)
	}
	for shared, a := range arrivals {
		first, counted := firsts[shared]
		for i := range int64(a.Repeated + a.New) {
			id := shared
			if !counted {
				id += suffixSeparator + strings.ToLower(rand.Text()[:randomSuffixLength])
			} else if first+i > 1 {
				id += fmt.Sprint(suffixSeparator, first+i)
			}
			n.ids[shared] = append(n.ids[shared], id)
		}
	}
}
