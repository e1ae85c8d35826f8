package stream

import (
	"maps"
	"slices"
	"time"
)

// failedLifetime is how long a failed batch is remembered. Lambda retries a failed batch within seconds. If the same records come
// much later, another process has acknowledged them and someone has since rewound the stream, so they must run again.
const failedLifetime = time.Minute

// progress is what a record keeps when Lambda delivers it again to the same process.
type progress struct {
	// done is set once the record may be acknowledged, because it is finished or in the retry queue.
	done bool
	// sentTicket is the lock ticket that was sent in the record's envelope, or zero.
	sentTicket int64
	// numberedID is the distinct ID that Rename gave a record with a shared ID, or empty.
	numberedID string
}

// failedBatches remembers the batches that Lambda will deliver again, in whole or in part. Without it, each retry would run and
// divert the same records again. It is keyed by message ID, and records that share an ID are listed in order.
//
// It is only an optimization. The retry may reach another process, and this process may get other partitions' batches in between.
type failedBatches map[string][]pastRecord

type pastRecord struct {
	progress
	failedAt time.Time
	// ofKey is the number of records in the batch that had the same ordering key.
	ofKey int
}

// remember stores the progress of a batch's records.
func (f failedBatches) remember(records []*Record, now time.Time) {
	ofKey := countByKey(records)
	for _, r := range records {
		if r.RandomID {
			continue // it will come back with another ID
		}
		past := pastRecord{r.progress, now, ofKey[r.OrderingKey]}
		// The next record with a shared ID may be a new message, so it must run.
		past.done = r.done && !r.SharesID
		f[r.Message.ID] = append(f[r.Message.ID], past)
	}
}

// recall moves the stored progress back to its records, and reports whether there was any.
func (f failedBatches) recall(records []*Record, now time.Time) (recalled bool) {
	maps.DeleteFunc(f, func(_ string, past []pastRecord) bool {
		return len(past) == 0 || now.Sub(past[0].failedAt) > failedLifetime
	})
	if len(f) == 0 {
		return false
	}
	known := countByKey(slices.DeleteFunc(slices.Clone(records), func(r *Record) bool { return len(f[r.Message.ID]) == 0 }))
	for _, r := range records {
		if past := f[r.Message.ID]; len(past) > 0 {
			r.progress, f[r.Message.ID], recalled = past[0].progress, past[1:], true
			// If Lambda has split the batch, a key's earlier records may have run again since then. The later records must then
			// run again too, so that the key's newest record is the last to run.
			r.done = r.done && known[r.OrderingKey] >= past[0].ofKey
		}
	}
	return recalled
}

func countByKey(records []*Record) map[string]int {
	counts := map[string]int{}
	for _, r := range records {
		if r.OrderingKey != "" {
			counts[r.OrderingKey]++
		}
	}
	return counts
}
