package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

func (a *app) invokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "invoke CONSUMER EVENT.json",
		Short: "Run a consumer's function on a raw event",
		Long: `Runs the function once on a Lambda event, from a file or stdin (-), and prints the
response. The handler really runs, and may make real letters. The response lists only
the messages to retry. It exits 1 only if the whole invocation fails.`,
		Example:           `  siding invoke orders event.json`,
		Args:              arguments(2, 2),
		ValidArgsFunction: a.completeConsumerFirst,
		RunE:              func(verb *cobra.Command, args []string) error { return a.invoke(verb.Context(), args[0], args[1]) },
	}
}

func (a *app) invoke(ctx context.Context, consumer, file string) error {
	data, err := a.readInput(file, ops.MaxEventBytes, "Lambda's")
	if err != nil {
		return err
	}
	event, err := asText(data)
	if err != nil {
		return err
	}
	stage, err := ops.Open(ctx, a.target)
	if err != nil {
		return err
	}
	answer, err := stage.Invoke(ctx, consumer, event)
	if err != nil {
		return err
	}
	response := bytes.TrimSpace(answer.Payload)
	switch {
	case json.Valid(response):
		err = writeJSONLines(a.stdout, json.RawMessage(response))
	case a.json:
		err = writeJSONLines(a.stdout, string(response))
	default:
		_, err = fmt.Fprintln(a.stdout, printable(string(response)))
	}
	if err == nil && answer.Failed {
		return fmt.Errorf("the function of %s failed: its response says why", consumer)
	}
	return err
}
