package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

// completeWithin is the timeout for shell completion, so that an unreachable stage
// cannot freeze the shell.
const completeWithin = 3 * time.Second

func completeFlag(verb *cobra.Command, name string, with cobra.CompletionFunc) {
	cobra.CheckErr(verb.RegisterFlagCompletionFunc(name, with)) // it fails only for a flag that we never defined
}

func completeFrom[T ~string](values []T) cobra.CompletionFunc {
	return cobra.FixedCompletions(ops.Texts(values), cobra.ShellCompDirectiveNoFileComp)
}

func (a *app) completeConsumers(verb *cobra.Command, _ []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(verb.Context(), completeWithin)
	defer cancel()
	if stage, err := ops.Open(ctx, a.target); err == nil {
		names = stage.ConsumerNames()
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// completeConsumerFirst is for a verb whose first argument is a consumer.
func (a *app) completeConsumerFirst(verb *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return a.completeConsumers(verb, args, typed)
}
