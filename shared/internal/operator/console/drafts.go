package console

import (
	"net/http"
	"sync"
)

// drafts stores the form of each edit as it is typed, keyed by the URL of the edit's page. Drafts are kept on the server
// because a browser's storage would put the bodies on disk.
type drafts struct{ byAddress sync.Map }

func (d *drafts) save(address string, typed choices) { d.byAddress.Store(address, typed) }

func (d *drafts) find(address string) (choices, bool) {
	kept, _ := d.byAddress.Load(address)
	typed, found := kept.(choices)
	return typed, found
}

// editURL returns the URL at path for editing the letter that s names. The URL includes reveal, so a draft that was
// typed with masked values revealed is never loaded into a masked page.
func editURL(path string, s search, reveal string) string {
	return search{"consumer": s["consumer"], "id": s["id"]}.URL(path, "edit", "1", "reveal", reveal)
}

// editPageOf returns the URL of the edit page that a /draft or /draft/drop request belongs to.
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
