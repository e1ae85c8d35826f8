package cli

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/scaffold"
	"github.com/siding-dlq/siding/shared/settings"
)

func (a *app) initCommand() *cobra.Command {
	var p scaffold.Project
	verb := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Start a project that uses Siding",
		Long: `Writes a handler, its unit test, stage files and a CDK app in DIR, or here, with a copy
of Siding in ` + scaffold.LibraryDir + `. It adds to a go.mod that is already there, and never
overwrites a file of yours. It needs Go, and downloads the project's modules.`,
		Example: `  siding init shop
  siding init shop --module example.com/shop --consumer payments
  siding init --library-only    # add Siding to this module, or upgrade its copy`,
		Args: arguments(0, 1),
		RunE: func(verb *cobra.Command, args []string) (err error) {
			if err := refuseFlags(verb, "stage", "endpoint", "json"); err != nil {
				return err
			}
			if p.Dir, err = filepath.Abs(append(args, ".")[0]); err != nil {
				return err
			}
			if p.Module == "" {
				p.Module = filepath.Base(p.Dir)
			}
			if err := p.Check(); err != nil {
				return usageError{err}
			}
			a.notef("Writing to %s, and downloading its modules.", p.Dir)
			module := p.ReadModule()
			written, err := p.Write(verb.Context())
			if err != nil {
				return err
			}
			if len(module) > 0 {
				a.noteModuleChanges(module.ChangesTo(p.ReadModule()))
			}
			if !p.LibraryOnly {
				a.notef("Next, in that folder: `go test ./...`, `go tool siding local`, `cdk deploy -c stage=dev`.")
			}
			_, err = fmt.Fprintln(a.stdout, strings.Join(append(written, scaffold.LibraryDir, "go.mod"), "\n"))
			return err
		},
	}
	verb.Flags().StringVar(&p.Module, "module", "", "the `PATH` of a new module (default: the folder's name)")
	verb.Flags().StringVar(&p.Consumer, "consumer", "orders", "the first consumer's `NAME`")
	verb.Flags().BoolVar(&p.LibraryOnly, "library-only", false, "add or replace only the copy of Siding")
	return verb
}

func (a *app) noteModuleChanges(changes []string) {
	a.notef("The copy of Siding is %s. Changes to go.mod: %d.", settings.Release, len(changes))
	for _, change := range changes {
		a.notef("  %s", change)
	}
}
