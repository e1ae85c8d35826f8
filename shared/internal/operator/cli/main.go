// Package cli owns the siding command's flags, output and exit status, with one file
// for each subcommand. Package ops does the work. A test generates docs/reference/cli.md
// from the help texts.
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

// ballast makes the heap look bigger to the garbage collector. Without it, a command that streams letters through a small heap
// would spend much of its CPU collecting. It uses no physical memory, because it is never touched. It is split into pieces
// because, if an allocation overlaps a previously used page, the runtime zeroes all of it, and that would use memory.
var ballast [32][]byte

// Main runs the command in os.Args and exits.
func Main() {
	// Collect garbage early to keep a search's memory low. That costs little CPU, because
	// most of the heap has no pointers to scan.
	if os.Getenv("GOGC") == "" {
		for i := range ballast {
			ballast[i] = make([]byte, 1<<20)
		}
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

// usageError is a mistake in the command line, which gives exit status 2.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }
