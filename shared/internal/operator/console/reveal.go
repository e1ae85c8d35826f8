package console

import (
	"context"
	"net/http"
	"strconv"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

// revealLink switches a page between showing and hiding its masked values.
type revealLink struct {
	Revealed bool
	URL      string
}

// view returns a view with the masks that are deployed now. If they cannot be read, it uses the masks that were read
// last, so that the console still works while SSM is down.
func (c *Console) view(ctx context.Context, reveal bool) ops.View {
	ctx, cancel := context.WithTimeout(ctx, c.patience/4) // leave most of the time for the page itself
	defer cancel()
	_ = c.stage.ReloadMasks(ctx)
	return c.stage.View(reveal)
}

// revealOf returns "1" if the address asks to reveal masked values, and "" for any other value, such as 0.
func revealOf(r *http.Request) string {
	if reveal, _ := strconv.ParseBool(r.URL.Query().Get("reveal")); reveal {
		return "1"
	}
	return ""
}

// revealable returns the masked or the revealed view, as the URL asks. If the stage has masks, it gives p a link to the
// other view.
func (c *Console) revealable(r *http.Request, p *page) ops.View {
	view := c.view(r.Context(), revealOf(r) != "")
	switch {
	case !c.stage.View(false).MasksAny():
	case view.Reveal:
		p.RevealLink = &revealLink{Revealed: true, URL: p.Search.URL(r.URL.Path)}
	default:
		p.RevealLink = &revealLink{URL: p.Search.URL(r.URL.Path, "reveal", "1")}
	}
	return view
}
