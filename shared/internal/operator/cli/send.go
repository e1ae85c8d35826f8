package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/publisher"
)

type sendOptions struct {
	lines      bool
	attributes []string
	delay, ttl string
	// message has the flags that need no parsing.
	message publisher.Message
}

func (a *app) sendCommand() *cobra.Command {
	var o sendOptions
	verb := &cobra.Command{
		Use:   "send CONSUMER [FILE]",
		Short: "Publish messages to a consumer's source, or to a topic",
		Long: `Publishes FILE, or stdin, to a consumer or a topic, and prints each message's id. Nothing
is sent unless all of the input is valid. If some messages then fail, it names their
lines and exits 1. An unconfirmed message may still have arrived.

Every reader of a Kafka topic or Kinesis stream gets the messages. A broker must be
reachable from this machine. Bytes are sent unchanged, except that for SQS and SNS,
UTF-16 becomes UTF-8 and a final Ctrl-Z is dropped.`,
		Example: `  echo '{"id":"a1"}' | siding send orders
  siding send orders orders.jsonl --lines --attr tenant=acme`,
		Args: arguments(1, 2),
		RunE: func(verb *cobra.Command, args []string) error {
			template, err := o.template(verb)
			if err != nil {
				return err
			}
			return a.send(verb.Context(), args[0], append(args, stdinName)[1], o.lines, template)
		},
	}
	flags := verb.Flags()
	flags.BoolVar(&o.lines, "lines", false, "send each line that is not blank as a message, up to 1,000,000 lines and 256 MiB")
	flags.StringVar(&o.message.Key, "key", "", "the `KEY` that orders the messages; a FIFO consumer needs one")
	flags.StringArrayVar(&o.attributes, "attr", nil, "a string attribute or header, as `NAME=VALUE`; may be repeated")
	flags.StringVar(&o.delay, "delay", "", "run no sooner than `WHEN`: a duration such as 30s or 7d, or an RFC 3339 time")
	flags.StringVar(&o.ttl, "ttl", "", "dead-letter a message that has not run this `DURATION` after it is due")
	flags.StringVar(&o.message.Priority, "priority", "", "the priority `LEVEL`, if the consumer has priorities")
	flags.StringVar(&o.message.RoutingKey, "routing-key", "", "the `KEY` that a topic's subscribers filter on")
	flags.StringVar(&o.message.DeduplicationID, "deduplication-id", "", "a FIFO queue or topic drops a repeat of this `ID` for five minutes")
	return verb
}

// template returns a message with every field but the body set from the flags.
func (o sendOptions) template(verb *cobra.Command) (m publisher.Message, err error) {
	// Reject empty values, so that an unset shell variable does not silently drop a key or a delay.
	for _, name := range []string{"key", "delay", "ttl", "priority", "routing-key", "deduplication-id"} {
		if flag := verb.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return m, usagef("--%s is empty: give it a value, or leave it out", name)
		}
	}
	if o.lines && o.message.DeduplicationID != "" {
		return m, usagef("--deduplication-id names one message: with --lines, every line but the first would be dropped")
	}
	m = o.message
	if o.delay != "" {
		if m.Delay, m.At, err = publisher.ParseDelay(o.delay); err != nil {
			return m, usagef("--delay: %w", err)
		}
	}
	if o.ttl != "" {
		if m.TTL, err = publisher.ParseTTL(o.ttl); err != nil {
			return m, usagef("--ttl: %w", err)
		}
	}
	m.Attributes, err = parseAttributes(o.attributes)
	return m, err
}

func (a *app) send(ctx context.Context, to, file string, lines bool, template publisher.Message) error {
	// Check the stage and destination before reading the input, which someone may be typing.
	stage, err := ops.Open(ctx, a.target)
	if err != nil {
		return err
	}
	target, err := stage.Destination(to)
	if err != nil {
		return err
	}
	bodies, err := a.readBodies(file, lines, target.OnBroker())
	if _, tooLarge := errors.AsType[tooLargeError](err); tooLarge && !lines {
		return fmt.Errorf("%w. If each line is a message, add --lines", err)
	} else if err != nil {
		return err
	}
	messages := slices.Repeat([]publisher.Message{template}, len(bodies))
	for i, b := range bodies {
		messages[i].Body = b.text
	}

	ctx, stop := interruptible(ctx)
	defer stop()
	results, err := stage.Send(ctx, to, messages)
	if errors.Is(err, publisher.ErrKeyNeeded) {
		return usagef("%s is ordered, so its messages need a key: add --key", to)
	}
	if invalid, ok := errors.AsType[*publisher.InvalidError](err); ok {
		return fmt.Errorf("nothing was sent: %s%w", bodies[invalid.Index].place(), invalid.Err)
	}
	if err != nil {
		return err
	}
	if !lines && hasSeveralDocuments(bodies[0].text) {
		a.notef("The input has several JSON values, but without --lines it is one message. To send them separately, put one on each line and add --lines.")
	}
	return a.reportSent(bodies, results)
}

func parseAttributes(pairs []string) (map[string]string, error) {
	attributes := map[string]string{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, usagef("--attr takes NAME=VALUE, not %q", pair)
		}
		if _, repeated := attributes[name]; repeated {
			return nil, usagef("--attr %q is given twice, and send keeps one value for a name", name)
		}
		attributes[name] = value
	}
	return attributes, nil
}

type sentLine struct {
	Line int    `json:"line,omitempty"`
	ID   string `json:"id,omitempty"`
	// DeadLettered is true if the queue was full, so the message went to the DLQ. ID is then the letter's ID.
	DeadLettered bool   `json:"dead_lettered,omitempty"`
	Error        string `json:"error,omitempty"`
}

func (a *app) reportSent(bodies []body, receipts []publisher.Result) error {
	var ids table
	results := make([]sentLine, len(receipts))
	failed, overflowed := 0, 0
	for i, r := range receipts {
		results[i] = sentLine{Line: bodies[i].line, ID: r.ID, DeadLettered: r.DeadLettered}
		if r.DeadLettered {
			overflowed++
		}
		if r.Err == nil {
			ids.row(r.ID)
			continue
		}
		failed++
		results[i].Error = r.Err.Error()
		a.notef("%s%v", bodies[i].place(), r.Err)
	}
	err := report(a, ids.String(), results...)
	if len(receipts) == 0 {
		a.notef("The input has no lines, so nothing was sent.")
	}
	if overflowed > 0 {
		a.notef("The queue is at its max_length, so %d of %d went to the DLQ as overflow.", overflowed, len(receipts))
	}
	if failed > 0 {
		return errors.Join(err, fmt.Errorf("sent %d of %d", len(receipts)-failed, len(receipts)))
	}
	return err
}
