// Package cli is the siding command, with a file for each verb. docs/cli.md is its manual.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

const (
	exitDone = iota
	exitFailed
	exitUsage
)

// Main runs the command in os.Args and exits.
func Main() {
	// A search's memory is mostly tables with no pointers, which cost the collector
	// next to nothing, so there is no call to let garbage double them.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25)
	}
	os.Exit(run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run is the whole program, and the only place that picks an exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr}
	root := a.command()
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args
	verb, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	a.notef("siding: %s", strings.TrimSpace(err.Error()))
	if _, misused := errors.AsType[usageError](err); misused || !a.started {
		a.notef("Run `%s --help` for usage.", verb.CommandPath())
		return exitUsage
	}
	if step := ops.NextStep(err); step != "" {
		a.notef("%s", step)
	}
	return exitFailed
}

// usageError is a fault in the command line that a verb finds itself.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }
