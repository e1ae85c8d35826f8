package console

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

// consumersRefresh is how often the consumers page reloads. It is long because each load makes several calls for every consumer.
const consumersRefresh = 15 * time.Second

func (c *Console) consumersPage(w http.ResponseWriter, r *http.Request) error {
	if c.stage.IsFolder() {
		return refusef(http.StatusNotFound, "A scanned folder has no consumers.")
	}
	p := page{Title: "Consumers", Tab: "consumers", Search: search{}, Refresh: consumersRefresh, ReadAt: time.Now()}
	statuses, damage, err := c.revealable(r, &p).Status(r.Context())
	p.Damage, p.Problem = damage, err
	if !slices.ContainsFunc(statuses, func(s ops.ConsumerStatus) bool {
		return s.QueuesUnknown == "" || s.HealthUnknown == "" || s.OpenLettersUnknown == ""
	}) {
		return c.render(w, r, "consumers", p) // nothing could be read, so show only the error
	}
	p.Content = statuses
	if slices.ContainsFunc(statuses, func(s ops.ConsumerStatus) bool { return s.OpenLettersPartial }) {
		p.Notes = []string{ops.StoredOnlyNote}
	}
	if i := slices.IndexFunc(statuses, func(s ops.ConsumerStatus) bool { return s.BrakeUnknown != "" }); i >= 0 {
		p.BrakesUnknown = errors.New(statuses[i].BrakeUnknown)
	}
	return c.render(w, r, "consumers", p)
}

// addBlocking adds each consumer's count of blocked keys to a listing's page.
func (c *Console) addBlocking(r *http.Request, p *page) {
	var err error
	if p.Blocking, err = c.stage.BlockingOf(r.Context(), p.Search.Get("consumer")); err != nil && p.Problem == nil {
		p.Notes = append(p.Notes, "Keys may be blocked: "+err.Error())
	}
}
