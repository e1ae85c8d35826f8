package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/user"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/operator/scan"
	"github.com/siding-dlq/siding/shared/settings"
)

// A folder made by `siding scan` is opened as a stage with one adopted DLQ. Its letters and its ledger are files, so only a
// replay needs AWS. It has no summaries, archive index, functions or masks.

// scanned is the part of a Stage that only a folder has.
type scanned struct {
	scan.Folder
	target Target
	// dlq is the connection to the queue. It is set only in the stage of a ReplayPlan.
	dlq scan.Queue
}

// IsFolder reports whether the stage is a folder that a scan made.
func (s *Stage) IsFolder() bool { return s.folder != nil }

// Place returns words such as "stage prod" or "folder ./billing".
func (s *Stage) Place() string {
	if s.IsFolder() {
		return s.folder.target.Place()
	}
	return Target{Stage: s.Name}.Place()
}

func openFolder(target Target) (*Stage, error) {
	f, err := scan.Open(target.Archive)
	if err != nil {
		return nil, err
	}
	return stageOf(f, target), nil
}

func stageOf(f *scan.Folder, target Target) *Stage {
	s := &Stage{clock: replay.SystemClock{}, archive: f.Archive, rows: f.Table, folder: &scanned{Folder: *f, target: target}}
	dlq := settings.Queue{ARN: f.ARN, FIFO: settings.IsFIFO(f.ARN)}
	s.Name, s.Consumers = f.Name(), []settings.DeployedConsumer{{Name: f.Name(), Queues: settings.Queues{DLQ: dlq}, Archived: true, Adopted: true}}
	return s
}

// localUser names who acts on a folder, which needs no credentials.
func localUser() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return fmt.Sprint("user ", os.Getuid())
}

// partialNotes warns that a folder lacks some of its queue's messages, if it does.
func (f *scanned) partialNotes() []string {
	// Read the folder again, because a new scan may have run while the console was open.
	now, err := scan.Open(f.Dir)
	if err != nil || now.Whole() {
		return nil
	}
	return []string{fmt.Sprintf("The last scan of %s %s.", now.Name(), now.Describe())}
}

// queueConfig returns the configuration for reaching a queue. The last argument may be a URL that is known for the queue. If it
// is a loopback URL and the target has no endpoint, the emulator at that URL is used.
func (t Target) queueConfig(ctx context.Context, known string) (aws.Config, error) {
	if u, _ := url.Parse(known); t.endpoint() == "" && isLoopbackURL(known) {
		t.Endpoint = u.Scheme + "://" + u.Host
	}
	t.Stage = ""
	cfg, err := t.config(ctx)
	return withSilenceLimit(cfg, maxSilence), err
}

// DLQs lists the account's dead-letter queues in one region.
func DLQs(ctx context.Context, target Target) ([]scan.DLQ, error) {
	cfg, err := target.queueConfig(ctx, "")
	if err != nil {
		return nil, err
	}
	dlqs, err := scan.List(ctx, cfg)
	return dlqs, queueAccess(err)
}

// Scanned is the result of a scan.
type Scanned struct {
	Queue string `json:"queue"`
	scan.Coverage
	// Added counts the letters that are new in the folder. Gone counts the open letters whose messages have left the queue.
	Added int      `json:"added"`
	Gone  int      `json:"gone"`
	Notes []string `json:"notes,omitempty"`
}

// Scan copies the messages of a queue, given by name, URL or ARN, into the folder target.Archive. It
// deletes none, and makes them all visible again before it returns, even if ctx is cancelled.
func Scan(ctx context.Context, target Target, queue string, progress func(seen, depth int)) (result Scanned, err error) {
	defer func() { err = queueAccess(err) }()
	cfg, err := target.queueConfig(ctx, queue)
	if err != nil {
		return result, err
	}
	q, err := scan.Find(ctx, cfg, queue)
	if err != nil {
		return result, err
	}
	if result.Notes, err = q.CheckUnused(ctx); err != nil {
		return result, err
	}
	f, err := scan.Create(target.Archive, q)
	if err != nil {
		return result, err
	}
	session, err := scan.Begin(ctx, q, *f)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, session.Close(ctx)) }()
	session.Progress, result.Queue = progress, q.Name()
	result.Coverage, err = session.Scan(ctx)
	added, earlier := session.Counts()
	if result.Added = added; err == nil && earlier > 0 {
		result.Gone, err = stageOf(f, target).updateStatuses(ctx, session, result.Whole())
	}
	return result, err
}

// goneNote is the note of a discard that a scan made.
const goneNote = "a scan found that it is no longer in the queue"

// updateStatuses discards the open letters whose messages have left the queue, but only if the whole queue was
// scanned. It also reopens any letter that an earlier scan discarded and this scan saw.
func (s *Stage) updateStatuses(ctx context.Context, session *scan.Session, whole bool) (gone int, _ error) {
	discard, restore := &StatusPlan{stage: s, kind: ledger.ActionDiscard}, &StatusPlan{stage: s, kind: ledger.ActionRestore}
	search := s.search(Filter{})
	search.fullRecords = true
	changed, err := latest(ctx, search, func(c *storedCopy) *storedCopy {
		if saw := session.Saw(c.head.ID); (whole && !saw && c.head.Status == StatusOpen) || (saw && c.detail == goneNote) {
			return c
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	var left, back []*storedCopy
	for _, c := range changed {
		if c != nil && c.head.Status == StatusOpen {
			left = append(left, c)
		} else if c != nil {
			back = append(back, c)
		}
	}
	discarded, discardErr := discard.applyTo(ctx, slices.Values(left), goneNote)
	_, err = restore.applyTo(ctx, slices.Values(back), "a scan found it in the queue again")
	return discarded.Changed, cmp.Or(discardErr, err)
}
