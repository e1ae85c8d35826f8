package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/operator/scan"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// A folder is replayed like an adopted DLQ, but during a scan. SQS needs a receipt handle to delete a message, so
// the replay first receives the whole queue again. It then does the archiver's job itself: it polls the DLQ, and
// stores what comes back.

var errNoTarget = errors.New("name the queue to send to with --to")

// withReplayTarget returns a copy of a folder's stage that is connected to its DLQ and to the queue to replay to.
// If the selected letters have all been sent, it connects only to the DLQ. Any other stage is returned unchanged.
func (s *Stage) withReplayTarget(ctx context.Context, selected letterList) (_ *Stage, err error) {
	if !s.IsFolder() {
		return s, nil
	}
	// sources holds the queues that the open letters came from.
	sources, anySent := map[string]bool{}, false
	for c := range selected.all {
		if anySent = anySent || isSent(c); c.head.Status == StatusOpen && c.refusal == nil {
			sources[c.source] = true
		}
	}
	if len(sources) == 0 && !anySent {
		return s, nil
	}
	defer func() { err = queueAccess(err) }()
	f := *s.folder
	cfg, err := f.target.queueConfig(ctx, f.Endpoint)
	if err != nil {
		return nil, err
	}
	if f.dlq, err = scan.Find(ctx, cfg, f.ARN); err != nil {
		return nil, err
	}
	if _, err := f.dlq.CheckUnused(ctx); err != nil {
		return nil, err
	}
	connected := *s
	if connected.folder = &f; len(sources) == 0 {
		return &connected, nil
	}
	cfg.Region = f.dlq.Client.Options().Region
	name, err := f.targetOf(slices.Sorted(maps.Keys(sources)))
	if err != nil {
		return nil, f.suggestTarget(ctx, cfg, err)
	}
	to, err := scan.Find(ctx, cfg, name)
	if err != nil {
		return nil, err
	} else if to.ARN == f.ARN {
		return nil, f.suggestTarget(ctx, cfg, fmt.Errorf("%s is the DLQ itself: %w", to.Name(), errNoTarget))
	}
	connected.sqs, connected.Consumers = to.Client, slices.Clone(s.Consumers)
	connected.Consumers[0].Queues = settings.Queues{Source: to.Queue, DLQ: f.dlq.Queue}
	return &connected, nil
}

func isSent(c *storedCopy) bool { return c.head.Status == StatusSent }

// targetOf returns the queue that the operator named, or else the one that SQS says the letters came from.
func (f *scanned) targetOf(sources []string) (string, error) {
	switch {
	case f.target.To != "":
		return f.target.To, nil
	case len(sources) > 1:
		var names []string
		for _, source := range sources {
			names = append(names, cmp.Or(settings.QueueNameOf(source), "a sender that SQS does not name"))
		}
		return "", fmt.Errorf("these letters came from %s: select those of one queue with --cause, or %w", Join(names), errNoTarget)
	case sources[0] == "":
		// SQS did not move these letters, so they may not come from any queue that redrives to this DLQ.
		return "", fmt.Errorf("SQS does not say which queue these letters came from: %w", errNoTarget)
	default:
		return sources[0], nil
	}
}

// suggestTimeout limits how long an error waits for its suggestion, which reads every queue in the region.
const suggestTimeout = 3 * time.Second

// suggestTarget adds to an error the queues that redrive to the DLQ, as `siding scan` lists them.
func (f *scanned) suggestTarget(ctx context.Context, cfg aws.Config, err error) error {
	ctx, cancel := context.WithTimeout(ctx, suggestTimeout)
	defer cancel()
	dlqs, _ := scan.List(ctx, cfg) // without the list, there is just no suggestion
	for _, dlq := range dlqs {
		if dlq.Name == f.Name() && len(dlq.Sources) > 0 {
			return fmt.Errorf("%w\n%s is the DLQ of %s", err, dlq.Name, Join(dlq.Sources))
		}
	}
	return err
}

// sentNotes says what a replay does with a folder's letters that were already sent.
func (s *Stage) sentNotes(selected letterList) []string {
	if !s.IsFolder() || selected.filter(isSent).len() == 0 {
		return nil
	}
	return []string{fmt.Sprintf("Any message that an earlier replay sent but could not delete will be deleted from %s.", s.folder.Name())}
}

// replayNotes returns what an operator should know before a folder's letters are sent to a queue.
func (f *scanned) replayNotes(to settings.Queue) []string {
	notes := []string{fmt.Sprintf("The target is %s. Each letter is deleted from %s once it has been sent. Until the replay ends, the other messages there are hidden.", to.ARN, f.Name())}
	if f.dlq.FIFO || f.Lasting() {
		notes = append(notes, "The trial will be unverified: "+f.unverified(f.Coverage)+".")
	}
	return notes
}

// unverified returns the reason that a letter could come back to the DLQ unnoticed, or "" if there is none.
func (f *scanned) unverified(seen scan.Coverage) string {
	switch {
	case f.dlq.FIFO:
		return "a letter that comes back to a FIFO queue cannot be seen behind others of its group"
	case !seen.Whole():
		return "a letter could come back unseen, as Siding " + seen.Describe()
	default:
		return ""
	}
}

// run is replay.Run, inside a scan if the stage is a folder.
func (p *ReplayPlan) run(ctx context.Context, deps replay.Deps, planned []replay.Item, stored *spool, o replay.Options) (final replay.Progress, err error) {
	s := p.stage
	if !s.IsFolder() {
		return replay.Run(ctx, deps, planned, o)
	}
	defer func() { err = queueAccess(err) }()
	final = replay.Progress{Phase: replay.Stopped, Selected: p.Letters, Unsent: p.Letters}
	session, err := scan.Begin(ctx, s.folder.dlq, s.folder.Folder)
	if err != nil {
		return final, err
	}
	defer func() { err = errors.Join(err, session.Close(ctx)) }()
	seen, err := receiveAgain(ctx, session, p.Letters, o.Progress)
	if err == nil {
		_, err = s.updateStatuses(ctx, session, seen.Whole())
	}
	if err == nil {
		err = s.deleteSent(ctx, session)
	}
	if err != nil {
		return final, err
	} else if len(planned) == 0 {
		return replay.Progress{Phase: replay.Done}, nil
	}

	items := slices.DeleteFunc(slices.Clone(planned), func(item replay.Item) bool { return !session.Saw(item.ID) })
	missing, unverified := len(planned)-len(items), s.folder.unverified(seen)
	complete := func(now replay.Progress) replay.Progress {
		if now.Selected, now.Unverified = now.Selected+missing, unverified; seen.Whole() {
			now.Skipped, now.Gone = now.Skipped+missing, missing
		} else {
			now.Unsent += missing
		}
		return now
	}
	if report := o.Progress; report != nil {
		o.Progress = func(now replay.Progress) { report(complete(now)) }
	}
	final, err = replay.Run(ctx, throughSession(deps, s.Name, session, stored, unverified == ""), items, o)
	if missing > 0 && !seen.Whole() {
		final.Phase = replay.Stopped
		err = errors.Join(err, fmt.Errorf("could not reach %d of the letters, which are still open: the replay %s", missing, seen.Describe()))
	}
	return complete(final), err
}

// deleteSent deletes the messages that an earlier replay sent but left in the DLQ. Call it only after a scan, because the scan
// reopens every letter that has come back, and those must not be deleted.
func (s *Stage) deleteSent(ctx context.Context, session *scan.Session) error {
	search := s.search(Filter{Statuses: []Status{StatusSent}})
	search.fullRecords = true
	sent, err := latest(ctx, search, func(c *storedCopy) string { return c.head.ID })
	if err != nil {
		return err
	}
	var left []string
	for _, id := range sent {
		if session.Saw(id) {
			left = append(left, id)
		}
	}
	return session.Delete(ctx, left)
}

// receiveAgain scans the queue. It waits for hidden messages to reappear, since a killed replay leaves its messages hidden.
func receiveAgain(ctx context.Context, session *scan.Session, letters int, report func(replay.Progress)) (seen scan.Coverage, err error) {
	waitFor := func(what string) {
		if report != nil {
			report(replay.Progress{Phase: replay.Trial, Selected: letters, Unsent: letters, WaitingFor: what})
		}
	}
	waitFor("the DLQ's messages to be received again")
	if seen, err = session.Scan(ctx); seen.Hidden() {
		waitFor(fmt.Sprintf("%d hidden messages: any that a killed run or a lost reply left are free within %s", seen.Depth-seen.Seen, scan.HideFor))
	}
	for deadline := time.Now().Add(scan.HideFor + scan.HideFor/4); err == nil && seen.Hidden() && time.Now().Before(deadline); {
		seen, err = session.Scan(ctx)
	}
	return seen, err
}

// A poll of the DLQ takes a second, during which nothing is sent. So while letters are being sent, the DLQ is
// polled only once per pollEvery. Once nothing has been sent for quietFor, it is polled whenever SQS counts an
// unseen message.
const pollEvery, quietFor = 5 * time.Second, time.Second

// throughSession adapts a replay to a scan session. The replay then sends only messages that the session has received, deletes
// them once sent, and polls the DLQ for letters that come back. If verified is set, the trial does not pass while the DLQ has a
// message that the session has not seen.
func throughSession(deps replay.Deps, consumer string, session *scan.Session, stored *spool, verified bool) replay.Deps {
	load, to := deps.Load, deps.Consumers[consumer].Adopted
	deps.Exclusive = true
	deps.Load = func(ctx context.Context, item replay.Item) (message.Message, error) {
		m, err := stored.message(identity{item.Consumer, item.ID})
		if err = cmp.Or(err, session.CheckReceived(m)); err != nil {
			return m, err
		}
		return load(ctx, item)
	}
	var sentAt time.Time
	to.Sent = func(ctx context.Context, ids []string) error {
		sentAt = time.Now()
		return session.Delete(ctx, ids)
	}
	polledAt := time.Now()
	to.Unrecorded = func(ctx context.Context) (int, error) {
		unseen, err := session.Unseen(ctx)
		if err == nil && (time.Since(polledAt) > pollEvery || (unseen > 0 && time.Since(sentAt) > quietFor)) {
			if unseen, err = session.Poll(ctx); !verified {
				unseen = 0 // some messages were out of reach from the start, so waiting would not reveal them
			}
			polledAt = time.Now()
		}
		return unseen, err
	}
	return deps
}
