package archiver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/manifest"
	"github.com/siding-dlq/siding/shared/internal/metrics"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	// maxFailureBytes is the largest object that the archiver has memory to import. Kinesis's largest record fits in it.
	maxFailureBytes = 16 << 20
	// importChunk is how many records are sent at a time. After an interrupted import, at most that many are sent again.
	importChunk = 200
	// manifestLifetime is how long the manifest is cached, so that a burst of objects stays within SSM's rate limit.
	manifestLifetime = time.Minute
)

// FailureBucket is where Lambda writes the records that a mapping gives up on.
type FailureBucket interface {
	blobstore.Store
	Current(ctx context.Context, prefix string) iter.Seq2[blobstore.Version, error]
}

// connectFailures gives the archiver what it needs to import from the stage's failure bucket.
func (a *Archiver) connectFailures(cfg aws.Config) {
	a.Failures = blobstore.S3{API: awsdeps.NewS3(cfg), Bucket: a.Stage.FailureBucket, MaxBytes: maxFailureBytes}
	var m manifest.Manifest
	var readAt time.Time
	a.Consumers = func(ctx context.Context) (_ []settings.DeployedConsumer, err error) {
		if time.Since(readAt) > manifestLifetime {
			if m, err = manifest.Read(ctx, cfg, a.Stage.Name); err == nil {
				readAt = time.Now()
			}
		}
		return m.Consumers, err
	}
}

// failureKeyOf returns the key of the new object that payload announces, or "" for any other event.
func failureKeyOf(payload []byte) string {
	var event map[string]string
	if len(payload) > 2<<10 || json.Unmarshal(payload, &event) != nil {
		return ""
	}
	return event[settings.FailureKeyField]
}

// importRemaining imports the objects that are still in the failure bucket, because their event was lost or their import
// failed.
func (a *Archiver) importRemaining(ctx context.Context) {
	ctx, cancel := awsdeps.WithHalfDeadline(ctx)
	defer cancel()
	for object, err := range a.Failures.Current(ctx, settings.FailuresPrefix) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			a.reportImport("", err)
			return
		}
		a.reportImport(object.Key, a.importFailure(ctx, object.Key))
	}
}

// reportImport logs and counts an error. The invocation does not fail, because the next scheduled run tries the object again.
func (a *Archiver) reportImport(key string, err error) {
	if err != nil {
		a.log.Error("records stay in the failure bucket", "bucket", a.Stage.FailureBucket, "key", key, "error", err)
		a.count(settings.ArchiverName, settings.MetricImportFailed, 1)
	}
}

func (a *Archiver) count(consumer string, metric settings.Metric, n int) {
	var counts metrics.Set
	counts.Add(metric, n)
	if err := counts.Publish(a.deps.Output, a.Stage.Name, consumer, a.deps.Now()); err != nil {
		a.log.Warn("metrics were not published", "error", err)
	}
}

// importFailure sends a letter for each record of an object to its consumer's DLQ, and then deletes the object. From the DLQ, the
// letters are archived, passed on and alarmed on like any others.
//
// It changes no key lock and blocks no key. Lambda went on to the key's later records long before this runs.
func (a *Archiver) importFailure(ctx context.Context, key string) error {
	data, err := a.Failures.Get(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // another invocation has imported it
	} else if err != nil {
		return err
	}
	f, err := parseFailure(data, a.deps.Now())
	if err != nil {
		return err
	}
	if f.isWatchersOwn() {
		return a.Failures.Delete(ctx, key)
	}
	consumers, err := a.Consumers(ctx)
	if err != nil {
		return err
	}
	consumers = slices.DeleteFunc(slices.Clone(consumers), func(c settings.DeployedConsumer) bool { return !f.isFor(c) })
	if len(consumers) == 0 {
		return fmt.Errorf("no consumer of the stage reads what function %.200q gave up on", f.RequestContext.FunctionARN)
	}

	sending, cancel := awsdeps.WithEarlyDeadline(ctx)
	defer cancel()
	done := f.Imported
	for chunk := range slices.Chunk(f.messages[done:], importChunk) {
		for _, c := range consumers {
			err = cmp.Or(err, a.sendLetters(sending, c, f.letters(c.Name, chunk)))
		}
		switch {
		case err == nil:
			done += len(chunk)
		case done == f.Imported:
			return err
		default:
			// Save the progress. The write triggers a new-object event, so another invocation continues from here.
			return a.Failures.Put(ctx, key, withImported(data, done))
		}
	}
	return a.Failures.Delete(ctx, key)
}

func (a *Archiver) sendLetters(ctx context.Context, c settings.DeployedConsumer, letters []letter.Letter) error {
	sender := handoff.Sender{SQS: a.deps.SQS, Spills: handoff.Spills{Store: a.deps.Objects, Consumer: c.Name}, Queues: c.Queues}
	if err := cmp.Or(sender.SendLetters(ctx, letters)...); err != nil {
		return err
	}
	a.count(c.Name, settings.MetricDeadLettered, len(letters))
	a.log.Warn("Lambda gave up on records, which are now letters", "consumer", c.Name, "letters", len(letters), "cause", letters[0].Cause)
	return nil
}
