package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// describe reads the selected messages' letters and records, and fills in the preview.
func (p *ErasePlan) describe(ctx context.Context, found *surveyed) error {
	latest := map[identity]letter.Letter{}
	err := p.objects.walk(ctx, settings.LettersPrefix, func(v blobstore.Version, data []byte) (clean bool, _ error) {
		clean = true
		for e, err := range archive.Entries(v.Key, data) {
			if err != nil || !p.claim(v, e) {
				continue
			}
			h := &e.Head
			id := identity{h.Consumer, h.ID}
			head := letter.Letter{Replay: h.Replay, Reason: h.Reason, FailedAt: h.FailedAt, Cause: h.Cause, CauseID: h.CauseID}
			p.mu.Lock()
			if old, seen := latest[id]; !seen || head.Supersedes(old) {
				latest[id] = head
			}
			p.mu.Unlock()
			clean = false
		}
		return clean, nil
	})
	if err != nil {
		return err
	}
	counts := newPreviewCounts()
	failures := map[string]map[string]ledger.Failure{}
	for id, l := range latest {
		counts.add(&Summary{Consumer: id.consumer, CauseID: l.CauseID, Cause: l.Cause})
		if failures[id.consumer] == nil {
			failures[id.consumer] = map[string]ledger.Failure{}
		}
		failures[id.consumer][id.id] = ledger.FailureOf(l)
	}
	replaying, err := p.readRecords(ctx, failures)
	if err != nil {
		return err
	}
	blocked, err := p.blockedKeys(ctx)
	if err != nil {
		return err
	}
	unsearched, err := p.surveyParked(ctx)
	if err != nil {
		return err
	}
	parkedFate := "Left out: matching parked messages, which will run when their key is released, unless you add --parked"
	if p.withParked {
		parkedFate = "Parked messages to delete, which will never run"
	}
	*p.filter.Unsearched = p.countSpared(found.unsearched) + unsearched
	p.Preview = counts.preview()
	p.Notes = slices.Concat(
		counted(len(p.unfinished.Messages), "An earlier erase has not finished. This one finishes it too"),
		counted(replaying, "Replayed with no known outcome, and may become letters again, so run this again once they have been handled"),
		counted(blocked, "Ordering keys that stay blocked behind these letters. `siding parked` lists what `siding release` would run"),
		counted(len(p.parked), parkedFate),
		counted(p.countSpared(found.quoting), "Left out: letters with the text outside their body, which --error, --attr or --key can select"),
		p.filter.Notes(len(latest)),
	)
	return nil
}

// counted returns a note that ends in a count, or none if that is 0.
func counted(n int, what string) []string {
	if n == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s: %d.", what, n)}
}

// countSpared returns how many of the messages the plan does not erase.
func (p *ErasePlan) countSpared(messages map[identity]bool) (n int) {
	for id := range messages {
		if p.messages[id] == nil {
			n++
		}
	}
	return n
}

// readRecords adds to the plan any edited copies that left ledger rows but no letter. It returns how many messages
// were replayed and have no outcome.
func (p *ErasePlan) readRecords(ctx context.Context, failures map[string]map[string]ledger.Failure) (replaying int, _ error) {
	for consumer, byID := range failures {
		records, err := p.stage.recordsOf(ctx, consumer, byID)
		if err != nil {
			return 0, unknownStatus(err)
		}
		for id, f := range byID {
			if status, _ := records[id].StatusOf(f, time.Now()); status == StatusReplaying || status == StatusSent {
				replaying++
			}
			for _, action := range records[id].Log {
				if action.Copy != "" {
					p.add(identity{consumer, action.Copy})
				}
			}
		}
	}
	return replaying, nil
}

// recordsOf returns at least the records of the given messages.
func (s *Stage) recordsOf(ctx context.Context, consumer string, failures map[string]ledger.Failure) (map[string]ledger.ReplayRecord, error) {
	if len(failures) > maxLookups {
		return s.ledgerOf(consumer).AllRecords(ctx)
	}
	return s.ledgerOf(consumer).Records(ctx, failures)
}

// blockedKeys counts the keys that wait behind one of the plan's letters.
func (p *ErasePlan) blockedKeys(ctx context.Context) (n int, _ error) {
	for _, consumer := range p.consumers() {
		blocks, err := p.stage.ledgerOf(consumer).ActiveBlocks(ctx)
		if err != nil {
			return 0, err
		}
		for _, b := range blocks {
			if p.messages[p.canonical(identity{consumer, b.Letter})] != nil {
				n++
			}
		}
	}
	return n, nil
}

// consumers returns every name under which the plan's messages may be stored.
func (p *ErasePlan) consumers() (names []string) {
	for _, m := range p.underEachName() {
		names = withAll(names, m.Consumer)
	}
	return names
}

// Unreadable returns an error that names each object that could not be searched, or nil.
func (p *ErasePlan) Unreadable() error {
	var errs []error
	for _, problem := range p.objects.problems() {
		errs = append(errs, errors.New(problem))
	}
	return errors.Join(errs...)
}

// countFailures returns a note on the records that Lambda has skipped, and that are not yet letters.
func (p *ErasePlan) countFailures(ctx context.Context) []string {
	bucket, n := blobstore.S3{API: p.objects.bucket.API, Bucket: p.stage.FailureBucket}, 0
	if bucket.Bucket == "" {
		return nil
	}
	for _, err := range bucket.Current(ctx, settings.FailuresPrefix) {
		if n++; err != nil {
			return []string{fmt.Sprintf("Not searched: the failure bucket, which could not be listed: %v.", err)}
		}
	}
	return counted(n, "Not searched: objects in s3://"+bucket.Bucket+", whose records are not yet letters")
}

// countQueues returns notes on the messages in queues, which erase cannot search.
func (p *ErasePlan) countQueues(ctx context.Context) (notes []string) {
	involved := p.consumers()
	for _, c := range p.stage.Consumers {
		if !p.inScope(c.Name) && !slices.Contains(involved, c.Name) {
			continue
		}
		d, err := p.stage.queueDepths(ctx, c, nil)
		if err != nil {
			notes = append(notes, fmt.Sprintf("Not searched: the queues of %s, which could not be counted: %v.", c.Name, err))
		}
		notes = append(notes, counted(d.Backlog+d.InFlight+d.Retrying+d.DLQ, "Not searched: messages still in the queues of "+c.Name)...)
	}
	return notes
}
