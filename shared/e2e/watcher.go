package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/manifest"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	// maxWait is far longer than a test normally takes, to allow for a loaded machine.
	maxWait   = 4 * time.Minute
	pollEvery = 250 * time.Millisecond
)

// watcher reads one consumer's queues, logs and archive, for all the scenarios that share it.
type watcher struct {
	target   Target
	stage    settings.Stage
	consumer settings.DeployedConsumer
	source   Source
	sqs      sqsio.Client
	s3       *s3.Client

	mu     sync.Mutex
	latest snapshot
	err    error
}

// snapshot holds a consumer's letters and runs, read at a time when it had no pending messages.
type snapshot struct {
	// quietAt is a time just before the queues were first found empty.
	quietAt time.Time
	// letters is keyed by message id.
	letters map[string]letter.Letter
	// runs is keyed by drill id. Each list is oldest first.
	runs map[string][]drillRun
}

// drillRun is the line that the drill function logs as it starts on a message.
type drillRun struct {
	Time       time.Time `json:"time"`
	Consumer   string    `json:"consumer"`
	MessageID  string    `json:"message_id"`
	Drill      string    `json:"drill"`
	Attempt    int       `json:"attempt"`
	OK         bool      `json:"ok"`
	MayHaveRun bool      `json:"may_have_run"`
	// DeadLetter is the reason that a dead-letter handler was given.
	DeadLetter letter.Reason `json:"dead_letter"`
}

func newWatcher(t *testing.T, target Target, consumer string) *watcher {
	t.Helper()
	w := &watcher{target: target, sqs: sqsio.Client{API: sqs.NewFromConfig(target.Config)}, s3: awsdeps.NewS3(target.Config)}
	deployed, err := manifest.Read(t.Context(), target.Config, target.Stage)
	require.NoError(t, err)
	i := slices.IndexFunc(deployed.Consumers, func(c settings.DeployedConsumer) bool { return c.Name == consumer })
	require.NotEqual(t, -1, i, "stage %s has no consumer %s", target.Stage, consumer)
	w.stage, w.consumer = deployed.Stage, deployed.Consumers[i]
	switch given, ok := target.Sources[consumer]; {
	case ok:
		w.source = given
	case w.consumer.Kafka != nil:
		w.source = kafkaSource(t, target.Config, w.consumer)
	default:
		require.NotEmpty(t, w.consumer.Queues.Source.URL, "the target needs a Source for %s", consumer)
		w.source = sqsSource(w.sqs, w.consumer.Queues.Source)
	}
	return w
}

// settled waits until every message that was sent before the given time has left the queues, and returns a snapshot.
func (w *watcher) settled(ctx context.Context, since time.Time) (snapshot, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil && !w.latest.quietAt.After(since) {
		// Ignore the caller's cancellation, because other scenarios share the result.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), w.timeout())
		defer cancel()
		w.latest, w.err = w.gather(ctx)
	}
	return w.latest, w.err
}

func (w *watcher) timeout() time.Duration { return maxWait + 5*w.target.Lag }

func (w *watcher) gather(ctx context.Context) (seen snapshot, err error) {
	for pending := "unknown"; pending != "" || time.Since(seen.quietAt) < w.target.Lag; {
		if awsdeps.Sleep(ctx, pollEvery+w.target.Lag/50) != nil {
			return seen, fmt.Errorf("after %s, still pending: %s", w.timeout(), cmp.Or(pending, "nothing, but only just"))
		}
		if pending != "" {
			seen.quietAt = time.Now()
		}
		if pending, err = w.pending(ctx); err != nil {
			return seen, err
		}
	}
	if seen.letters, err = w.readLetters(ctx); err != nil {
		return seen, err
	}
	seen.runs, err = w.readRuns(ctx)
	return seen, err
}

// pending describes a queue that is not empty, or returns "" if all are. It checks the queues in the
// order that messages pass through them, so it does not miss a message that moves during the check.
func (w *watcher) pending(ctx context.Context) (string, error) {
	if n, err := w.source.Backlog(ctx); n > 0 || err != nil {
		return fmt.Sprint(n, " in the source of ", w.consumer.Name), err
	}
	queues := w.consumer.Queues
	for _, q := range append(slices.Collect(maps.Values(queues.Levels)), queues.Timer, queues.Retry, queues.DLQ) {
		if q.URL == "" {
			continue
		}
		if n, err := depth(ctx, w.sqs, q); n > 0 || err != nil {
			return fmt.Sprint(n, " in ", q.ARN), err
		}
	}
	return "", nil
}

func (w *watcher) lockedKeys(ctx context.Context) (locked int, err error) {
	pages := dynamodb.NewScanPaginator(dynamodb.NewFromConfig(w.target.Config), &dynamodb.ScanInput{TableName: &w.stage.Table, ConsistentRead: new(true)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return 0, err
		}
		for _, row := range page.Items {
			key, ok := row[settings.LedgerPartitionKey].(*types.AttributeValueMemberS)
			if ok && strings.HasPrefix(key.Value, settings.LedgerPrefixOf(w.consumer.Name)+ledger.KeyLocksInfix) {
				locked++
			}
		}
	}
	return locked, nil
}

func (w *watcher) readLetters(ctx context.Context) (map[string]letter.Letter, error) {
	letters := map[string]letter.Letter{}
	for l, err := range archive.NewReader(w.s3, w.stage.Bucket).Letters(ctx, archive.Query{Consumer: w.consumer.Name}) {
		if err != nil {
			return nil, err
		}
		if other, repeated := letters[l.ID]; !repeated || l.Supersedes(other) {
			letters[l.ID] = l
		}
	}
	return letters, nil
}

func (w *watcher) readRuns(ctx context.Context) (map[string][]drillRun, error) {
	lines, err := w.target.Logs(ctx, w.consumer.Function)
	runs := map[string][]drillRun{}
	name := strconv.Quote(w.consumer.Name) // searching a line for the name is cheaper than decoding it
	for _, line := range lines {
		var r drillRun
		if strings.Contains(line, name) && json.Unmarshal([]byte(line), &r) == nil && r.Drill != "" && r.Consumer == w.consumer.Name {
			runs[r.Drill] = append(runs[r.Drill], r)
		}
	}
	for _, ofOne := range runs {
		slices.SortStableFunc(ofOne, func(a, b drillRun) int { return a.Time.Compare(b.Time) })
	}
	return runs, err
}
