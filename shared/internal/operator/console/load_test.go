package console_test

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These steps share the browser of TestBrowserFromCausesToAFinishedReplay.

// checkDownload gets a body that holds markup, by its button and by its address.
func checkDownload(b tab, letterPage string, bodies []string) {
	for _, download := range []chromedp.Action[chromedp.Void]{
		chromedp.Click(chromedp.CSS("a[download]")),
		chromedp.Navigate(strings.Replace(letterPage, "/letter?", "/letter/body?", 1)),
	} {
		folder := b.t.TempDir()
		run(b, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
			_, err := chromedp.Call(ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: folder})
			return err
		}))
		run(b, download)
		require.EventuallyWithT(b.t, func(t *assert.CollectT) {
			names, _ := filepath.Glob(filepath.Join(folder, "checkout-*.json"))
			require.Len(t, names, 1)
			saved, err := os.ReadFile(names[0])
			require.NoError(t, err)
			assert.Contains(t, bodies, string(saved))
		}, patience, tick)
		assert.Zero(b.t, run(b, chromedp.Evaluate[int](`document.querySelectorAll(".planted").length`)))
	}
}

// checkAnotherPortGetsNothing visits another server of the console's host, and
// follows a link from there.
func checkAnotherPortGetsNothing(b tab, letterPage string) {
	neighbour := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(b.t, r.Header.Get("Cookie")+r.Header.Get("Authorization"))
		fmt.Fprintf(w, `<html><a href="%s">the letter</a>`, html.EscapeString(letterPage))
	}))
	defer neighbour.Close()
	run(b, chromedp.Navigate(neighbour.URL))
	assert.Empty(b.t, run(b, chromedp.Evaluate[string](`document.cookie + Object.keys(localStorage)`)))
	b.click("a")
	b.shows("#status", "resolved")

	ctx, closeTab := chromedp.NewContext(b.ctx)
	defer closeTab()
	second := tab{b.t, ctx}
	second.follow(chromedp.Navigate(letterPage))
	second.shows("#status", "resolved")
	run(second, chromedp.Evaluate[string](`localStorage.token = "stale"`))
	run(second, chromedp.Navigate(letterPage))
	second.shows("#complaint", "with its token")
}
