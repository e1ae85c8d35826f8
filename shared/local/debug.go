package local

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	"github.com/siding-dlq/siding/shared/internal/supervisor"
	"github.com/siding-dlq/siding/shared/plan"
)

// These are the timeouts of a consumer that is being debugged. As in a stage file, each must
// be longer than the one before it.
const (
	debugTimeout         = time.Hour
	debugFunctionTimeout = 2 * time.Hour
	debugVisibility      = 3 * time.Hour
)

// emptyBatch is an event that is sent only to start a consumer's process, since the runtime
// emulator waits for an event to do that. The consumer refuses the event, so no handler runs.
const emptyBatch = `{"Records":[]}`

// prepareDebugging lets the consumer named by Options.Debug wait at a breakpoint, by
// replacing the stack's plan with a modified copy. It does nothing if Options.Debug is empty.
func (s *Stack) prepareDebugging() error {
	if s.options.Debug == "" {
		return nil
	}
	p := *s.options.Plan
	var names []string
	for _, c := range p.Consumers {
		names = append(names, c.Name)
	}
	i := slices.Index(names, s.options.Debug)
	if i < 0 {
		return fmt.Errorf("cannot debug %q: the consumers of stage %s are %s", s.options.Debug, p.Stage, strings.Join(names, ", "))
	}
	s.debugged = &p.Consumers[i]
	p.Consumers = slices.Clone(p.Consumers)
	p.Consumers[i] = forDebugging(p.Consumers[i])
	s.options.Plan = &p
	return nil
}

// forDebugging returns a copy of c that has very long timeouts and runs as a single process.
func forDebugging(c plan.Consumer) plan.Consumer {
	c.Handling.Timeout, c.Function.Timeout, c.Retry.Visibility = debugTimeout, debugFunctionTimeout, debugVisibility
	environment := map[string]string{supervisor.EnvOff: "1"}
	maps.Copy(environment, c.Function.Environment)
	c.Function.Environment = environment
	if c.SQS != nil {
		c.SQS = new(*c.SQS)
		c.SQS.Queue.Visibility, c.SQS.Levels = debugVisibility, slices.Clone(c.SQS.Levels)
		for i := range c.SQS.Levels {
			c.SQS.Levels[i].Queue.Visibility = debugVisibility
		}
	}
	return c
}

func (s *Stack) debugs(function string) bool {
	return s.debugged != nil && s.debugged.Function.Name == function
}

// pidFile returns the path of the file that holds the debugged consumer's latest process id.
func (s *Stack) pidFile() string { return filepath.Join(s.builder.Folder(), "debug.pid") }

// offerDebugger starts the debugged consumer's process, so that breakpoints can be
// set before the first message, and prints how to attach to it.
func (s *Stack) offerDebugger(ctx context.Context) {
	pool := s.gateway.pools[s.debugged.Function.Name]
	_, _ = fmt.Fprintf(s.progress, "starting %s with an empty event, which it will log as unsupported\n", s.debugged.Name)
	_, err := pool.Invoke(ctx, []byte(emptyBatch))
	if ctx.Err() != nil {
		return
	}
	var pid []byte
	if len(pool.Environments()) > 0 { // the process is running, so err only means that it refused the event
		pid, err = os.ReadFile(s.pidFile())
	}
	if err != nil {
		_, _ = fmt.Fprintf(s.progress, "%s did not start, so there is nothing to attach to: %v\n", s.debugged.Name, err)
	} else if pid != nil {
		_, _ = fmt.Fprintf(s.progress, "To debug %s, run this in another terminal:\n  dlv attach %s\nIf it crashes, the id of its next process will be in %s.\n",
			s.debugged.Name, bytes.TrimSpace(pid), s.pidFile())
	}
}

// releaseOnFailure wraps the invocations of a debugged consumer. If an invocation fails, for
// example because the debugger killed the process, its messages would stay hidden for hours.
// The wrapper makes them return after the stage file's visibility timeout instead.
func (s *Stack) releaseOnFailure(invoke poller.Function, queueURL string) poller.Function {
	return func(ctx context.Context, event []byte) ([]byte, error) {
		response, err := invoke(ctx, event)
		var batch events.SQSEvent
		if err != nil && json.Unmarshal(event, &batch) == nil {
			for _, m := range batch.Records {
				// This fails only for a message that the function has already deleted.
				_, _ = s.sqs.Client().ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{
					QueueUrl: &queueURL, ReceiptHandle: &m.ReceiptHandle, VisibilityTimeout: int32(s.debugged.Retry.Visibility.Seconds()),
				})
			}
		}
		return response, err
	}
}
