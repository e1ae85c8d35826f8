package console

import (
	"net/http"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

// revealLink leads from a masked page to the same page revealed, or back.
type revealLink struct {
	Revealed bool
	URL      string
}

// revealable returns the view that the address asks for. If the stage has masks, it gives p a link to the other view.
func (c *Console) revealable(r *http.Request, p *page) ops.View {
	reveal := r.URL.Query().Get("reveal") != ""
	switch {
	case !c.stage.View(false).MasksAny():
	case reveal:
		p.RevealLink = &revealLink{Revealed: true, URL: p.Search.URL(r.URL.Path)}
	default:
		p.RevealLink = &revealLink{URL: p.Search.URL(r.URL.Path, "reveal", "1")}
	}
	return c.stage.View(reveal)
}
