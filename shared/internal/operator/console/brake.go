package console

import (
	"net/http"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

// addBrakes adds the brakes that are on to a listing's page. Held messages are failing but are not letters, so the
// listing would otherwise show no sign of them.
func addBrakes(r *http.Request, v ops.View, p *page) {
	p.Brakes, p.BrakesUnknown = v.Brakes(r.Context(), p.Search.Get("consumer"))
}

// releaseBrake stops a consumer from holding messages for its current outages. Unlike `siding resume`, it does not end a pause.
func (c *Console) releaseBrake(w http.ResponseWriter, r *http.Request) error {
	if _, err := c.stage.EndHolding(r.Context(), r.PathValue("name")); err != nil {
		return err
	}
	http.Redirect(w, r, "/consumers", http.StatusSeeOther)
	return nil
}
