package console

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
)

const (
	// maxProposals is how many previews are kept. It is small because each can list many letters.
	maxProposals = 8
	// proposalLife is how long a preview can be confirmed, so that a forgotten tab cannot
	// act on stale data.
	proposalLife = 30 * time.Minute
)

// proposal is a previewed action that awaits confirmation. Either replay or status is set.
type proposal struct {
	ID, Verb string
	Search   search
	Edit     bool
	ops.Preview
	// Releases counts the keys that are still blocked by previously discarded letters. This discard releases those keys.
	Releases int
	// Refused is true if confirming would now fail. The notes say why.
	Refused   bool
	selection ops.Selection

	// reveal is the preview's "reveal" parameter. It is needed to edit a masked letter again.
	reveal string
	// masks is the version of the masks when the preview was made.
	masks string
	// earlier is the ID of the change that this proposal retries, or empty.
	earlier string
	made    time.Time
	damage  ops.Damage
	replay  *ops.ReplayPlan
	status  *ops.StatusPlan
}

// Name returns the capitalized verb, for a heading.
func (p proposal) Name() string {
	if p.Letters == 0 && p.Releases > 0 {
		return "Release"
	}
	return capital(p.Verb)
}

// IsEmpty is true if there is nothing to confirm.
func (p proposal) IsEmpty() bool { return p.Letters+p.Releases == 0 }

// What names what the change acts on, for a heading.
func (p proposal) What() string {
	if p.Letters == 0 {
		return counted(p.Releases, "key")
	}
	return counted(p.Letters, "letter")
}

// Expires is when the preview can no longer be confirmed.
func (p proposal) Expires() time.Time { return p.made.Add(proposalLife) }

// EditURL returns the address at path for the proposal's edit.
func (p proposal) EditURL(path string) string { return editURL(path, p.Search, p.reveal) }

// Back returns the URL that lists the letters of the search.
func (p proposal) Back() string { return listURL(p.Search) }

func listURL(s search) string {
	if s["id"] != "" {
		return letterURL(s["consumer"], s["id"])
	}
	return s.URL("/letters")
}

// change is a confirmed proposal and its progress.
type change struct {
	proposal
	// Typed is the form as it was confirmed. It is kept to fill in the form of a retry.
	Typed        choices
	Began, Ended time.Time
	Progress     replay.Progress
	Err          error
	// Halted is true if the change was asked to stop.
	Halted bool
	// Stale is the error from reading the outcomes that arrived after the change ended.
	Stale error

	cancel context.CancelFunc
}

// Running is true until the change has ended.
func (c change) Running() bool { return c.Ended.IsZero() }

// sameLetters returns a search for exactly the change's letters. The original search would miss the letters that the
// change has altered, and would find newer letters.
func (c change) sameLetters() search {
	if c.Search["id"] != "" {
		return search{"consumer": c.Search["consumer"], "id": c.Search["id"]}
	}
	return search{changeFilter: c.ID}
}

// LettersURL returns the address that lists the change's letters as they are now.
func (c change) LettersURL() string { return listURL(c.sameLetters()) }

type work func(context.Context, func(replay.Progress)) (replay.Progress, error)

// changes holds this console's proposals and changes. A change runs in the background,
// so closing its tab does not stop it.
type changes struct {
	// epoch is incremented whenever a change may have altered a letter.
	epoch atomic.Int64

	refreshing sync.Mutex

	mu        sync.Mutex
	proposals []*proposal
	started   []*change
	closed    bool
	workers   sync.WaitGroup
}

func (cs *changes) propose(p *proposal) {
	p.ID, p.made = rand.Text(), time.Now().Round(0) // use the wall clock, which advances while a laptop sleeps
	if p.IsEmpty() {
		return
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.proposals = append(slices.Delete(cs.proposals, 0, max(0, len(cs.proposals)-maxProposals+1)), p)
}

func (cs *changes) proposed(id string) *proposal {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, p := range cs.proposals {
		if p.ID == id && time.Now().Before(p.Expires()) {
			return p
		}
	}
	return nil
}

// start runs a proposal in the background. Repeated calls for the same proposal do nothing.
func (cs *changes) start(p *proposal, typed choices, do work) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	at := slices.Index(cs.proposals, p)
	if at < 0 || cs.closed {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	c := &change{proposal: *p, Typed: typed, Began: time.Now(), Progress: replay.Progress{Selected: p.Letters, Unsent: p.Letters}, cancel: cancel}
	c.replay, c.status = nil, nil // free the plan, as the change is kept until exit
	cs.proposals, cs.started = slices.Delete(cs.proposals, at, at+1), append(cs.started, c)
	update := func(set func()) {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		set()
		cs.epoch.Add(1)
	}
	cs.workers.Go(func() {
		defer cancel()
		final, err := do(ctx, func(now replay.Progress) { update(func() { c.Progress = now }) })
		update(func() { c.Progress, c.Err, c.Ended = final, err, time.Now() })
	})
}

// all returns copies, the newest first.
func (cs *changes) all() (copies []change) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range slices.Backward(cs.started) {
		copies = append(copies, *c)
	}
	return copies
}

// refresh reads the latest outcomes of the replays that ended with letters pending. It skips a replay if pick returns
// false.
func (cs *changes) refresh(ctx context.Context, pick func(id string) bool) {
	// One at a time, so that an older reading cannot replace a newer one.
	cs.refreshing.Lock()
	defer cs.refreshing.Unlock()
	for _, old := range cs.all() {
		if !old.Progress.Unsettled() || !pick(old.ID) {
			continue
		}
		now, err := old.Progress.Refresh(ctx)
		cs.mu.Lock()
		c := cs.started[slices.IndexFunc(cs.started, func(c *change) bool { return c.ID == old.ID })]
		c.Progress, c.Stale = now, err
		cs.mu.Unlock()
		if now.Succeeded+now.FailedAgain != old.Progress.Succeeded+old.Progress.FailedAgain {
			cs.epoch.Add(1)
		}
	}
}

func (cs *changes) find(id string) *change {
	for _, c := range cs.all() {
		if c.ID == id {
			return &c
		}
	}
	return nil
}

func (cs *changes) running() int {
	return len(slices.DeleteFunc(cs.all(), func(c change) bool { return !c.Running() }))
}

// halt cancels the running changes for which pick is true, and returns their IDs.
func (cs *changes) halt(pick func(id string) bool) (ids []string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.started {
		if c.Running() && pick(c.ID) {
			c.Halted, ids = true, append(ids, c.ID)
			c.cancel()
		}
	}
	return ids
}

// close stops every change, and returns an error for each change that it interrupted.
func (cs *changes) close() error {
	cs.mu.Lock()
	cs.closed = true
	cs.mu.Unlock()
	halted := cs.halt(func(string) bool { return true })
	cs.workers.Wait()
	var errs []error
	for _, id := range halted {
		if c := cs.find(id); c.Err != nil {
			errs = append(errs, fmt.Errorf("a %s of %s was interrupted, with %d pending and %d not reached: run it again for the rest",
				c.Verb, counted(c.Letters, "letter"), c.Progress.Pending, c.Progress.Unsent))
		}
	}
	return errors.Join(errs...)
}
