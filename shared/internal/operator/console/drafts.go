package console

import (
	"net/http"
	"sync"
)

// drafts keeps the form of each edit as it is typed, by the address of the edit's page. They are kept
// here because a browser would write its storage, and so the bodies, to disk.
type drafts struct{ byAddress sync.Map }

func (d *drafts) save(address string, typed choices) { d.byAddress.Store(address, typed) }

func (d *drafts) find(address string) (choices, bool) {
	kept, _ := d.byAddress.Load(address)
	typed, found := kept.(choices)
	return typed, found
}

// editURL returns an address that belongs to the edit of the letter that s names. A draft that was
// typed with masked values revealed is found only with them revealed.
func editURL(path string, s search, reveal string) string {
	return search{"consumer": s["consumer"], "id": s["id"]}.URL(path, "edit", "1", "reveal", reveal)
}

// editPageOf returns the address of the edit's page for a request to one of its other addresses.
func editPageOf(r *http.Request) string { return "/" + verbReplay + "?" + r.URL.RawQuery }

func (c *Console) saveDraft(w http.ResponseWriter, r *http.Request) error {
	typed, err := choicesOf(r)
	if err != nil {
		return err
	}
	c.drafts.save(editPageOf(r), typed)
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (c *Console) dropDraft(w http.ResponseWriter, r *http.Request) error {
	c.drafts.byAddress.Delete(editPageOf(r))
	http.Redirect(w, r, editPageOf(r), http.StatusSeeOther)
	return nil
}
