package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/redact"
	"github.com/siding-dlq/siding/shared/internal/source/registry"

	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/operator/protobody"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

type showOptions struct {
	consumer string
	body     bool
	protobuf protobufFlags
}

func (a *app) showCommand() *cobra.Command {
	var o showOptions
	verb := &cobra.Command{
		Use:   "show ID",
		Short: "Show one letter",
		Long: `Shows why a letter failed, each attempt, and the message. The start of its id is enough.
To read a Protobuf body, give it a descriptor set from "buf build -o FILE" or
"protoc --include_imports --descriptor_set_out=FILE".`,
		Example: `  siding show 3f2a9c1e --stage prod --body > message.json
  siding show 3f2a9c1e --descriptors shop.binpb --type shop.v1.Order`,
		Args: arguments(1, 1),
		RunE: func(verb *cobra.Command, args []string) error {
			if verb.Flags().Changed("consumer") && o.consumer == "" {
				return usagef("--consumer is empty")
			}
			return a.show(verb.Context(), args[0], o)
		},
	}
	verb.Flags().BoolVar(&o.body, "body", false, "print only the body, byte for byte unless the output is a terminal")
	verb.Flags().StringVar(&o.consumer, "consumer", "", "look only at the letters of the consumer `NAME`")
	o.protobuf.addTo(verb)
	a.addReveal(verb)
	completeFlag(verb, "consumer", a.completeConsumers)
	verb.ValidArgsFunction = cobra.NoFileCompletions
	return verb
}

func (a *app) show(ctx context.Context, id string, o showOptions) error {
	if id = ops.TrimID(id); id == "" {
		return usagef("the id is empty: `siding ls` lists them")
	}
	if o.body && (a.json || o.protobuf.descriptors != "") {
		return usagef("--body prints the body as it is, so it cannot go with --json or --descriptors")
	}
	types, err := a.loadTypes(o.protobuf)
	if err != nil {
		return err
	}
	stage, err := ops.Open(ctx, a.target)
	if err != nil {
		return err
	}
	l, damage, err := stage.Find(ctx, o.consumer, id)
	l, masked := a.viewOf(stage).Mask(l)
	defer a.noteMasked(masked)
	switch {
	case errors.Is(err, ops.ErrNoLetter):
		a.noteUnarchived(stage, o.consumer)
	case err != nil:
	case o.body && l.MessageLost != "":
		err = fmt.Errorf("letter %s has no body: %s", l.ID, l.MessageLost)
	case o.body && isTerminal(a.stdout):
		_, err = io.WriteString(a.stdout, printable(l.Message.Body))
	case o.body:
		_, err = io.WriteString(a.stdout, l.Message.Body)
	default:
		err = a.showLetter(l, types)
	}
	return errors.Join(err, damage.Err())
}

// showLetter prints a letter. If the body cannot be decoded, it still prints the letter, and then returns the decoding
// error.
func (a *app) showLetter(l ops.Letter, types protobody.Types) (err error) {
	shown := struct {
		ops.Letter
		Decoded *protobody.Decoded `json:"decoded,omitempty"`
	}{Letter: l}
	if l.MessageLost == "" && l.Message.Body != redact.Mark {
		shown.Decoded, err = types.Decode(l.Consumer, l.Message)
	}
	text := describeLetter(l, isTerminal(a.stdout))
	if l.Reason == letter.Unknown && l.Status == ops.StatusOpen {
		text += block("Next", ops.CheckFirst+"\n"+strings.Join(settleSteps(l.ID, a.target.Stage), "\n"))
	}
	if d := shown.Decoded; d != nil {
		text += block("Body as "+d.Type, string(d.JSON))
		if d.Partial {
			defer a.notef("%s", protobody.PartialNote)
		}
	}
	return errors.Join(report(a, text, shown), err)
}

type fact struct {
	name  string
	value any
	known bool
}

func listFacts(facts []fact) string {
	var t table
	for _, f := range facts {
		if f.known {
			t.row(f.name, f.value)
		}
	}
	return t.String()
}

func describeOrigin(o message.Origin) string {
	facts, dead := []fact{{"Source", o.Source, o.Source != ""}}, o.DeadLetter
	for i, s := range registry.KindOfOrigin(o).Describe(o).Sections {
		facts = append(facts, fact{s.Title + ":", "", i > 0})
		for _, f := range s.Facts {
			text := strings.TrimSpace(f.Value + " " + f.Remark)
			facts = append(facts, fact{f.Name, text, text != ""}, fact{f.Name, timestamp(f.At), !f.At.IsZero()})
		}
	}
	return listFacts(append(facts, []fact{
		{"Dead letter", dead.ID + " of " + dead.Consumer, dead.Consumer != ""},
		{"Given up", fmt.Sprintf("%s, %s, attempts %d", timestamp(dead.FailedAt), dead.Reason, dead.Attempts), dead.Consumer != ""},
		{"Its error", dead.Error, dead.Error != ""},
	}...))
}

// bodyWidth is how much of a body is shown on a terminal, so that the error stays on screen.
const bodyWidth = 4000

func describeLetter(l ops.Letter, onTerminal bool) string {
	m := l.Message
	body, size := m.Body, fmt.Sprintf("%d bytes", len(m.Body))
	if start := ops.Shorten(body, bodyWidth); onTerminal && start != body {
		body, size = start, size+"; --body prints all of it"
	}
	facts := listFacts([]fact{
		{"ID", l.ID, true},
		{"Consumer", l.Consumer, true},
		{"Status", l.Status, true},
		{"", l.StatusDetail, l.StatusDetail != ""},
		{"Copy of", m.Origin.CopyOf, m.Origin.CopyOf != ""},
		{"Message lost", l.MessageLost, l.MessageLost != ""},
		{"Reason", l.Reason, true},
		{"Cause", l.Cause + " (" + l.CauseID + ")", l.Cause != ""},
		{"Error type", l.ErrorType, l.ErrorType != ""},
		{"Attempts", l.Attempts, true},
		{"Replay", l.Replay, l.Replay > 0},
		{"Key", m.Key, m.Key != ""},
		{"Sent", timestamp(m.Origin.SentAt), !m.Origin.SentAt.IsZero()},
		{"Failed", timestamp(l.FailedAt), true},
		{"Tombstone", "yes", m.Tombstone},
		{"Function", l.Function.Name + " " + l.Function.Version, l.Function.Name != ""},
		{"Build", l.Function.Build, l.Function.Build != ""},
		{"Request", l.Function.RequestID, l.Function.RequestID != ""},
		{"Trace", m.TraceHeader, m.TraceHeader != ""},
	})
	var runs, actions, attributes table
	for _, r := range l.History {
		runs.row(r.Attempt, timestamp(r.StartedAt), time.Duration(r.DurationMS)*time.Millisecond, r.Outcome, ops.Shorten(r.Error, errorWidth))
	}
	for _, action := range l.Actions {
		actions.row(timestamp(action.At), describeAction(action, l.EndingOf(action)), action.By, action.Note)
	}
	for _, attribute := range m.Attributes {
		if attribute.Null {
			attribute.Type = "null"
		}
		attributes.row(attribute.Name, attribute.Type, attribute.Value)
	}
	return facts +
		block("Origin", describeOrigin(m.Origin)) +
		block("Error", l.Error) +
		block("Stack", l.Stack) +
		block("Runs", runs.String()) +
		block("Actions", actions.String()) +
		block("Attributes", attributes.String()) +
		block("Body ("+size+")", body)
}

func describeAction(action ops.Action, ending string) string {
	if action.TookEffect {
		return "discard, took effect"
	}
	if action.Kind != "replay" {
		return string(action.Kind)
	}
	text := fmt.Sprintf("replay %d", action.Replay)
	if action.Copy != "" {
		text += " as " + action.Copy
	}
	if ending != "" {
		text += ", " + ending
	}
	return text
}

// block indents text under a title, so that a message's text cannot be mistaken for
// the CLI's own output.
func block(title, text string) string {
	if text == "" {
		return ""
	}
	text = strings.TrimSuffix(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	return "\n" + title + "\n  " + strings.ReplaceAll(printable(text), "\n", "\n  ") + "\n"
}
