package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// app is what all the verbs share. Data goes to stdout and all else to stderr.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	target ops.Target
	json   bool
	reveal bool
	// started is true once cobra has parsed the command line. Any error before that is a usage error.
	started bool
}

func (a *app) command() *cobra.Command {
	root := &cobra.Command{
		Use:   "siding",
		Short: "Failure isolation for AWS Lambda message consumers",
		Long: `Siding retries a consumer's failed messages. A message that it gives up on is stored
with its error, and is called a letter. This tool finds and replays the letters of a
stage, which is one deployment, such as prod.

Results go to stdout, and progress and errors to stderr. The exit status is 0 for
success, 1 for failure and 2 for wrong usage.`,
		Example: `  siding demo                         # see it work, with no AWS account
  siding status --stage prod          # what is waiting, and what has failed
  siding groups --stage prod          # why it failed
  siding replay --stage prod --all    # send it again, once that is fixed`,
		Version:           settings.Release,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.start,
	}
	// Define --help and --version now. Cobra would define them only after looking for the subcommand. During that search, it
	// would mistake the argument after either flag for the flag's value.
	root.InitDefaultHelpFlag()
	root.InitDefaultVersionFlag()
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	flags := root.PersistentFlags()
	flags.StringVar(&a.target.Stage, "stage", ops.LocalStage, "the stage's `NAME`")
	flags.StringVar(&a.target.Endpoint, "endpoint", "", "an emulator's `URL` (default $AWS_ENDPOINT_URL; for stage local, http://"+ops.LocalAddress+")")
	flags.BoolVar(&a.json, "json", false, "print JSON Lines")
	send := a.sendCommand()
	send.ValidArgsFunction = a.completeConsumerFirst
	root.AddCommand(a.demoCommand(), a.localCommand(), send, a.invokeCommand(), a.statusCommand(), a.scanCommand(), a.initCommand())
	root.AddCommand(a.pauseCommand(), a.resumeCommand(), a.parkedCommand(), a.releaseCommand(), a.eraseCommand())
	root.AddCommand(a.addArchive(a.groupsCommand(), a.lsCommand(), a.showCommand(), a.exportCommand(), a.consoleCommand())...)
	root.AddCommand(a.addArchive(a.replayCommand(), a.discardCommand(), a.restoreCommand())...)
	refuseUnknownTopics(root)
	return root
}

// refuseUnknownTopics makes cobra's help and completion commands fail on a wrong
// argument. By default they print help and exit 0.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, verb := range root.Commands() {
		switch verb.Name() {
		case "help":
			verb.Example = "  siding help replay"
			verb.Args = func(_ *cobra.Command, topic []string) error {
				_, rest, err := root.Find(topic)
				if err == nil && len(rest) > 0 {
					err = fmt.Errorf("there is no help on %q", strings.Join(topic, " "))
				}
				return err
			}
		case "completion":
			verb.Example = "  source <(siding completion bash)\n  siding completion fish | source"
			verb.RunE = func(*cobra.Command, []string) error { return usagef("name a shell: bash, zsh, fish or powershell") }
		}
	}
}

func (a *app) start(verb *cobra.Command, _ []string) error {
	a.started = true
	if err := plan.CheckStageName(a.target.Stage); err != nil {
		return usageError{err}
	}
	if a.target.Endpoint != "" {
		if err := ops.CheckEndpoint(a.target.Endpoint); err != nil {
			return usageError{err}
		}
	}
	return a.checkArchive(verb)
}

// notef prints a line to stderr, with control characters escaped.
func (a *app) notef(format string, args ...any) {
	_, _ = fmt.Fprintln(a.stderr, printable(fmt.Sprintf(format, args...)))
}

// arguments checks the number of positional arguments. Its error shows the command's usage.
func arguments(least, most int) cobra.PositionalArgs {
	return func(verb *cobra.Command, args []string) error {
		switch form := strings.TrimSuffix(verb.UseLine(), " [flags]"); {
		case len(args) < least:
			return fmt.Errorf("an argument is missing: the form is `%s`", form)
		case len(args) > most:
			return fmt.Errorf("unexpected argument %q: the form is `%s`", args[most], form)
		default:
			return nil
		}
	}
}

// refuseFlags returns an error if any of the named global flags is set. A command calls it with the flags that it would
// otherwise ignore.
func refuseFlags(verb *cobra.Command, names ...string) error {
	for _, name := range names {
		if verb.Flags().Changed(name) {
			return usagef("--%s does not apply to %s", name, verb.Name())
		}
	}
	return nil
}

var errInterrupted = errors.New("interrupted")

// interruptible returns a context that a signal cancels. It is for commands that must clean up or report before they
// exit. Until a command calls it, a signal ends the process at once.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}
