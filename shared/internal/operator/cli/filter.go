package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/letter"
)

// filterFlags are the flags that select letters, as they were typed.
type filterFlags struct {
	ops.TypedFilter
	set *pflag.FlagSet
}

func (a *app) addFilter(verb *cobra.Command) *filterFlags {
	f := &filterFlags{set: pflag.NewFlagSet("filter", pflag.ContinueOnError)}
	f.set.Var(&once{text: &f.Consumer}, "consumer", "only letters of the consumer `NAME`")
	f.set.StringSliceVar(&f.Reasons, "reason", nil, "only these `REASONS`: "+ops.Join(letter.Reasons()))
	f.set.Var(&once{text: &f.Cause}, "cause", "only this cause: its id, or `TEXT` in the error")
	f.set.StringArrayVar(&f.Errors, "error", nil, "only errors that hold this `TEXT`, to narrow a cause's id; may be repeated")
	f.set.Var(&once{text: &f.Since}, "since", "only failures from this `TIME` on: "+ops.TimeExamples)
	f.set.Var(&once{text: &f.Until}, "until", "only failures before this `TIME`; a date includes that day")
	f.set.Var(&once{text: &f.Key}, "key", "only messages with this `KEY`")
	f.set.StringArrayVar(&f.Attributes, "attr", nil, "only messages with this attribute or header, as `NAME=VALUE`; may be repeated")
	f.set.Var(&once{text: &f.Contains}, "contains", "only bodies that hold this `TEXT`")
	f.set.Var(&once{text: &f.Where}, "where", "only JSON bodies that meet this `CONDITION`, such as 'customer.id == 42'")
	f.set.StringSliceVar(&f.Statuses, "status", nil, "only these `STATUSES`: "+ops.Join(ops.Statuses()))
	verb.Flags().AddFlagSet(f.set)
	verb.ValidArgsFunction = cobra.NoFileCompletions
	completeFlag(verb, "consumer", a.completeConsumers)
	completeFlag(verb, "reason", completeFrom(letter.Reasons()))
	completeFlag(verb, "status", completeFrom(ops.Statuses()))
	return f
}

// once is a string flag that rejects a second value. Silently dropping the first could
// select more letters than intended.
type once struct {
	text  *string
	given bool
}

func (o *once) Set(text string) error {
	if o.given && text != *o.text { // completion parses each flag twice
		return errors.New("it is given twice, and takes one value")
	}
	*o.text, o.given = text, true
	return nil
}

func (o *once) String() string { return *o.text }
func (o *once) Type() string   { return "string" }

func (f *filterFlags) parse(ids []string) (filter ops.Filter, err error) {
	// Reject empty values, so that an unset shell variable cannot select more letters than intended.
	f.set.VisitAll(func(flag *pflag.Flag) {
		many, isList := flag.Value.(pflag.SliceValue)
		if flag.Changed && (flag.Value.String() == "" || (isList && len(many.GetSlice()) == 0)) {
			err = usagef("--%s is empty", flag.Name)
		}
	})
	if err != nil {
		return filter, err
	}
	f.IDs = ids
	filter, err = f.Parse(time.Now())
	if wrong, ok := errors.AsType[*ops.FilterError](err); ok && wrong.Part != "id" {
		return filter, usagef("--%w", err)
	} else if err != nil {
		return filter, usageError{err}
	}
	return filter, nil
}

// openLetters parses the filter and opens the stage for a search.
func (a *app) openLetters(ctx context.Context, parse func(ids []string) (ops.Filter, error), ids []string) (*ops.Stage, ops.Filter, error) {
	filter, err := parse(ids)
	if err != nil {
		return nil, filter, err
	}
	stage, err := ops.Open(ctx, a.target)
	if err == nil {
		a.noteUnarchived(stage, filter.Consumer)
	}
	return stage, filter, err
}

// noteSearch prints what a finished search left out, or why it may have found nothing.
func (a *app) noteSearch(filter ops.Filter, found int) {
	for _, note := range filter.Notes(found) {
		a.notef("%s", note)
	}
}

// noteUnarchived warns about letters that a search cannot find because archiving is off.
func (a *app) noteUnarchived(stage *ops.Stage, consumer string) {
	for _, note := range stage.Unarchived(consumer) {
		a.notef("%s", note)
	}
}
