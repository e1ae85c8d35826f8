package console

import (
	"net/http"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

// addBrakes has a listing warn of failing messages that it cannot show because they are held.
func addBrakes(r *http.Request, v ops.View, p *page) {
	p.Brakes, p.BrakesUnknown = v.Brakes(r.Context(), p.Search.Get("consumer"))
}

// releaseBrake ends the holding of a consumer's present causes. Unlike `siding resume`, it leaves a pause as it is.
func (c *Console) releaseBrake(w http.ResponseWriter, r *http.Request) error {
	if _, err := c.stage.EndHolding(r.Context(), r.PathValue("name")); err != nil {
		return err
	}
	http.Redirect(w, r, "/consumers", http.StatusSeeOther)
	return nil
}
