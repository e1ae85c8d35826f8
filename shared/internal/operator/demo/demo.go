// Package demo sends healthy and failing messages through a local stack. It then reads the logs and the archive to find
// out what became of each message.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/plan"
)

const (
	pollEvery   = 250 * time.Millisecond
	reportEvery = 2 * time.Second
	logLag      = 5 * time.Second
	// maxWait is several times what the slowest message needs.
	maxWait = 3 * time.Minute
)

// Run runs the drill consumers of p, from the project in dir, on a free port.
// It calls the done function before it stops the stack. The progress writer must be safe for concurrent use.
func Run(ctx context.Context, p *plan.Plan, dir string, progress io.Writer, done func(Tally, ops.Target) error) (err error) {
	drills := *p
	drills.Consumers = slices.DeleteFunc(slices.Clone(p.Consumers), func(c plan.Consumer) bool { return !slices.Contains(consumers, c.Name) })
	if len(drills.Consumers) != len(consumers) {
		return fmt.Errorf("the demo needs the consumers %s in stage %s", strings.Join(consumers, ", "), p.Stage)
	}
	drills.Topics, drills.Publish = nil, nil
	for i := range drills.Consumers {
		drills.Consumers[i].Routes = nil
	}
	r := &run{progress: progress}
	stack, err := local.Start(ctx, local.Options{Plan: &drills, Dir: dir, Logs: &r.log, Progress: progress, DiscardCalls: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stack.Close()) }()
	r.stack = stack
	target := ops.Target{Stage: p.Stage, Endpoint: stack.Endpoint()}
	if err := r.sendAndWait(ctx, target); err != nil {
		return err
	}
	return done(r.finalTally(), target)
}

// finalTally counts the results. While any message looks lost, it waits up to logLag for late log lines.
func (r *run) finalTally() Tally {
	for began := time.Now(); ; time.Sleep(pollEvery) {
		if tally := count(r.messages, &r.log, r.letters); tally.Total().Lost == 0 || time.Since(began) > logLag {
			return tally
		}
	}
}

type run struct {
	progress io.Writer
	stack    *local.Stack
	stage    *ops.Stage
	messages []sent
	log      drillLog
	letters  []ops.Summary
	// braked has the consumers whose brake was on when it was last read.
	braked []string
}

func (r *run) sendAndWait(ctx context.Context, target ops.Target) (err error) {
	if r.stage, err = ops.Open(ctx, target); err != nil {
		return err
	}
	start := time.Now()
	if err := r.beginOutage(ctx); err != nil {
		return err
	}
	inOutage := len(r.messages)
	if err := r.stack.SplitShards(Kinesis); err != nil {
		return err
	}
	r.printf("Split the shards of %s.", Kinesis)
	for _, w := range []wave{slowWave, mainWave} {
		if err := r.send(ctx, w); err != nil {
			return err
		}
	}
	r.printf("Sent %d more, which do not need it. Some fail, panic, hang or crash the process.", len(r.messages)-inOutage)

	for nextReport := time.Duration(0); ; {
		pending, err := r.pending(ctx)
		if err != nil {
			return err
		}
		if elapsed := time.Since(start); pending == 0 || elapsed >= nextReport {
			nextReport = elapsed.Truncate(reportEvery) + reportEvery
			if err := r.report(ctx, elapsed, pending); err != nil || pending == 0 {
				return err
			}
			if elapsed > maxWait {
				return fmt.Errorf("%d messages are still pending after %s", pending, plan.FormatDuration(maxWait))
			}
		}
		if err := r.watchBrakes(ctx); err != nil {
			return err
		}
	}
}

// pending counts the messages in the topic, the stream and all the queues.
func (r *run) pending(ctx context.Context) (int, error) {
	total := 0
	for _, c := range r.stage.Consumers {
		unread, onStream := r.stack.StreamBacklog(c.Name) // read this first, so that a record moving to a queue is not missed
		d, err := r.stage.Depths(ctx, c.Name)
		if err != nil {
			return 0, err
		}
		if d.BacklogUnknown != "" && !onStream {
			total++ // not known to be empty
		}
		total += unread + d.Backlog + d.InFlight + d.Retrying + d.DLQ
	}
	return total, nil
}

// report reads the archive afresh and says how far the run has got.
func (r *run) report(ctx context.Context, elapsed time.Duration, pending int) error {
	letters, damage, err := r.stage.Letters(ctx, ops.Filter{})
	if err := errors.Join(err, damage.Err()); err != nil {
		return err
	}
	r.letters = letters
	total := count(r.messages, &r.log, letters).Total()
	r.printf("%3.0fs  handled %4d  archived %3d  in the queues %4d", elapsed.Seconds(), total.Handled, total.Archived, pending)
	return nil
}

func (r *run) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(r.progress, format+"\n", args...)
}
