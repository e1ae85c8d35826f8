package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

// filterFlags are the flags that select letters, as they were typed.
type filterFlags struct{ set *pflag.FlagSet }

func (a *app) addFilter(verb *cobra.Command) *filterFlags {
	set := pflag.NewFlagSet("filter", pflag.ContinueOnError)
	for _, field := range ops.FilterFields {
		switch {
		case field.Usage == "":
			continue
		case field.Repeats || field.Choices != nil:
			set.StringArray(field.Name, nil, field.Usage)
		default:
			set.Var(&once{}, field.Name, field.Usage)
		}
		if verb.Flags().AddFlag(set.Lookup(field.Name)); field.Choices != nil {
			completeFlag(verb, field.Name, completeFrom(field.Choices))
		}
	}
	verb.ValidArgsFunction = cobra.NoFileCompletions
	completeFlag(verb, "consumer", a.completeConsumers)
	return &filterFlags{set}
}

// once is a string flag that rejects a second value. Silently dropping the first could
// select more letters than intended.
type once struct {
	text  string
	given bool
}

var errGivenTwice = errors.New("it is given twice, and takes one value")

func (o *once) Set(text string) error {
	if o.given && text != o.text { // completion parses each flag twice
		return errGivenTwice
	}
	o.text, o.given = text, true
	return nil
}

func (o *once) String() string { return o.text }
func (o *once) Type() string   { return "string" }

func (f *filterFlags) parse(ids []string) (filter ops.Filter, err error) {
	typed := map[string][]string{"id": ids}
	f.set.VisitAll(func(flag *pflag.Flag) {
		if many, repeats := flag.Value.(pflag.SliceValue); repeats {
			typed[flag.Name] = many.GetSlice()
		} else if flag.Changed {
			typed[flag.Name] = []string{flag.Value.String()}
		}
		if slices.Contains(typed[flag.Name], "") { // an unset shell variable must not select more letters than intended
			err = usagef("--%s is empty", flag.Name)
		}
	})
	if err != nil {
		return filter, err
	}
	filter, err = ops.ParseFilter(typed, time.Now())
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
