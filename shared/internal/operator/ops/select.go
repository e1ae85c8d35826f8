package ops

import (
	"sync"
	"time"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/summary"
)

// storedCopy is one copy of a letter in the archive. It is kept small because a scan
// buffers thousands.
type storedCopy struct {
	head    Summary
	place   archive.Place
	matches bool
	// unsearched is true if the letter might match, but its body could not be searched.
	unsearched bool
	// lost is true if the letter has no message.
	lost bool
	// onceKey is as in letter.Failure.
	onceKey string
	// refusal is why an adopted DLQ's letter has nothing to replay. It is set only in a search for an action.
	refusal error
	// source is the ARN of the queue from which SQS moved an adopted DLQ's letter, if known.
	source string
	// failure.RanAt is set only if the message has a ledger record, or the search is for an action.
	failure  ledger.Failure
	position replay.Position
	record   ledger.ReplayRecord
	detail   string
}

// search is one pass over the archive and the ledger.
type search struct {
	*Stage
	filter Filter
	now    time.Time
	// forAction also decodes each letter's position and last run, which a replay or discard needs.
	forAction bool
	// fullRecords reads whole ledger records, with their action logs, instead of a ledger.Digest.
	fullRecords bool
	// wholeHeads is true if the search needs all of each letter's Summary.
	wholeHeads bool
	damage     Damage
	// damaged holds the places in damage, as a search may read an object more than once.
	damaged map[archive.Place]bool

	// views are the stage's summaries, once read. misfiled is true if the summaries cannot be used, or the stage has none.
	views    []summary.View
	misfiled bool

	mu        sync.Mutex
	records   map[string]recordLookup
	ledgerErr error
}

// recordLookup finds one consumer's ledger records by message ID.
type recordLookup func(id string) (record ledger.ReplayRecord, found bool)

func (s *Stage) search(f Filter) *search {
	return &search{Stage: s, filter: f, now: time.Now(), misfiled: s.IsFolder(), damaged: map[archive.Place]bool{}, records: map[string]recordLookup{}}
}
