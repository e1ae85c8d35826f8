package cli

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/console"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

type consoleOptions struct {
	console.Options
	noOpen   bool
	protobuf protobufFlags
}

func (a *app) consoleCommand() *cobra.Command {
	var o consoleOptions
	verb := &cobra.Command{
		Use:   "console",
		Short: "Find and replay letters in a browser",
		Long: `Serves web pages for finding, replaying, discarding and restoring letters, until you
press Ctrl-C. It uses your credentials, and only this machine can reach it.`,
		Example: `  siding console --stage prod --read-only`,
		Args:    arguments(0, 0),
		RunE: func(verb *cobra.Command, _ []string) error {
			if err := refuseFlags(verb, "json"); err != nil {
				return err
			}
			if err := console.CheckAddress(o.Listen); err != nil && verb.Flags().Changed("listen") {
				return usageError{err}
			}
			var err error
			if o.Protobuf, err = a.loadTypes(o.protobuf); err != nil {
				return err
			}
			ctx, stop := interruptible(verb.Context())
			defer stop()
			return a.console(ctx, a.target, o)
		},
	}
	flags := verb.Flags()
	flags.StringVar(&o.Listen, "listen", "", "the loopback `ADDRESS` to serve on (default "+console.DefaultAddress+", or a free port if that is taken)")
	flags.BoolVar(&o.ReadOnly, "read-only", false, "refuse to replay, discard or restore")
	flags.BoolVar(&o.noOpen, "no-open", false, "only print the address, and open no browser")
	o.protobuf.addTo(verb)
	return verb
}

// console serves a stage's console until ctx ends. It opens a browser only if stdout is a terminal.
func (a *app) console(ctx context.Context, target ops.Target, o consoleOptions) error {
	stage, err := ops.Open(ctx, target)
	if err != nil {
		return err
	}
	pages, err := console.Listen(ctx, stage, o.Options)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%s is in use: choose another port with --listen", o.Listen)
	} else if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(a.stdout, "console %s\n", pages.URL()); err != nil {
		return err
	}
	a.notef("The console for %s is at that address. Keep its token to yourself; Ctrl-C stops it.", stage.Place())
	if !o.noOpen && isTerminal(a.stdout) {
		browser.Stdout, browser.Stderr = nil, nil
		// Run in the background, because some launchers block until the browser exits. A
		// failure is ignored, as the URL is already printed.
		go func() { _ = browser.OpenURL(pages.OneTimeURL()) }()
	}
	return pages.Serve(ctx)
}
