package cli

import (
	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

func (a *app) addReveal(verb *cobra.Command) {
	verb.Flags().BoolVar(&a.reveal, "reveal", false, "show the fields and attributes that the stage file masks")
}

func (a *app) viewOf(stage *ops.Stage) ops.View {
	view := stage.View(a.reveal)
	view.OnPartial = a.notePartial
	return view
}

func (a *app) notePartial() { a.notef("%s", ops.StoredOnlyNote) }

// noteMasked warns that the output is masked, so that nobody mistakes it for the original message.
func (a *app) noteMasked(masked bool) {
	if masked {
		a.notef("Parts are masked, as the stage file asks. Add --reveal for the message as it was sent.")
	}
}
