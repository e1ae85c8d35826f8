package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
)

// tab is a page in Chromium. Its test fails if the page logs anything, as it
// does for a script's error or for whatever the content security policy blocks.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// provoked matches the failed requests that tests cause: a wrong form, AWS down, and a console that has ended.
var provoked = regexp.MustCompile(`status of (400|502)|net::ERR_(CONNECTION_|EMPTY_RESPONSE)`)

func newTab(t *testing.T) tab {
	t.Helper()
	// The defaults turn off background networking, and the sandbox only for root.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testtool.Require(t, "chromium")), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-lcd-text", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WindowSize(1280, 900))
	ctx, expire := context.WithTimeout(context.Background(), 4*patience)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	messages := chromedp.Console(ctx)
	var listener sync.WaitGroup
	listener.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if !provoked.MatchString(m.Text) {
				t.Errorf("the page logged: %s", m.Text)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		quit()
		expire()
		listener.Wait()
	})
	return tab{t, ctx}
}

func run[T any](b tab, action chromedp.Action[T]) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, action)
	require.NoError(b.t, err)
	return value
}

// follow does something that loads a page, and waits for that.
func (b tab) follow(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, steps...)
	require.NoError(b.t, err)
	b.shows("header", "Siding")
}

func (b tab) press(keys string) { b.t.Helper(); b.follow(chromedp.KeyEvent(keys)) }

func (b tab) click(selector string) { b.t.Helper(); b.follow(chromedp.Click(chromedp.CSS(selector))) }

// open starts a console, and opens one of its pages.
func (b tab) open(stage *ops.Stage, path string) visitor {
	b.t.Helper()
	v := serve(b.t, stage, false).signIn()
	b.visit(v, path)
	return v
}

func (b tab) visit(v visitor, path string) {
	b.t.Helper()
	separator := "?"
	if strings.Contains(path, "?") {
		separator = "&"
	}
	b.follow(chromedp.Navigate(v.base + path + separator + "token=" + v.token))
}

// back goes to the previous page. Wait for its content next.
func (b tab) back() {
	b.t.Helper()
	run(b, chromedp.Evaluate[int](`setTimeout(() => history.back()), 0`)) // the page must answer before it goes
}

// fill types over a box's text and leaves the box. It returns once any draft has been saved.
func (b tab) fill(selector, text string) {
	b.t.Helper()
	run(b, chromedp.Evaluate[int](fmt.Sprintf(`{
		const box = document.querySelector(%q);
		box.focus(), box.select(), document.execCommand("insertText", false, %q), box.blur();
	} 0`, selector, text)))
	b.awaits(`String(savedEdits === edits)`, "true")
}

func (b tab) count(selector string) int {
	b.t.Helper()
	return run(b, chromedp.Evaluate[int](fmt.Sprintf(`document.querySelectorAll(%q).length`, selector)))
}

func (b tab) text(selector string) string {
	b.t.Helper()
	return run(b, chromedp.Evaluate[string](fmt.Sprintf(`document.querySelector(%q).textContent`, selector)))
}

// shows waits for an element to hold some text, across any reload.
func (b tab) shows(selector, text string) {
	b.t.Helper()
	b.awaits(fmt.Sprintf(`document.readyState === "complete" && document.querySelector(%q)?.textContent.replace(/\s+/g, " ") || ""`, selector), text)
}

// awaits waits for a script's result to hold some text.
func (b tab) awaits(script, text string) {
	b.t.Helper()
	read := chromedp.Evaluate[string](script)
	for deadline := time.Now().Add(patience); ; time.Sleep(tick) {
		has, err := chromedp.Run(b.ctx, read)
		if strings.Contains(has, text) {
			return
		}
		require.True(b.t, time.Now().Before(deadline), "%s has %q, not %q (%v)", script, has, text, err)
	}
}

// photograph saves the page, if SIDING_SCREENSHOTS names a folder.
func (b tab) photograph(name string) {
	b.t.Helper()
	if folder := os.Getenv("SIDING_SCREENSHOTS"); folder != "" {
		require.NoError(b.t, os.WriteFile(filepath.Join(folder, name+".png"), run(b, chromedp.FullScreenshot(100)), 0o600))
	}
}

func TestBrowserFromCausesToAFinishedReplay(t *testing.T) {
	t.Parallel()
	const (
		errorMarkup = `<img class=planted src=x onerror=alert(0)></title></pre>no stock`
		bodyMarkup  = `</textarea></pre><script class=planted>alert(0)</script>`
	)
	b, stage := newTab(t), open(t, ops.LocalStage)
	gate := filepath.Join(t.TempDir(), "gate")
	quotedGate, err := json.Marshal(gate)
	require.NoError(t, err)
	var orders []ops.Outgoing
	for i := range 3 {
		body := fmt.Sprintf("\n"+`{"order":"number-%d","fail":"%s","comment":"%s","gate":%s}`, i, errorMarkup, bodyMarkup, quotedGate)
		orders = append(orders, ops.Outgoing{Body: body, Attributes: map[string]string{"comment": bodyMarkup}})
	}
	_, err = stage.Send(t.Context(), "checkout", append(orders, ops.Outgoing{Body: `{"fail":"card declined"}`}))
	require.NoError(t, err)
	v := serve(t, stage, false).signIn()
	v.await("/?consumer=checkout", "4 letters")
	staysText := func(selector, markup string) {
		t.Helper()
		b.shows(selector, markup)
		assert.Zero(t, run(b, chromedp.Evaluate[int](`document.querySelectorAll(".planted").length`)))
	}

	b.follow(chromedp.Navigate(v.URL()))
	b.shows("#causes", "card declined")
	staysText("#causes", "<img class=")
	b.press("/\bnumber-\r") // chromedp types the slash, though the page takes it as a shortcut
	assert.Equal(t, v.base+"/?contains=number-", run(b, chromedp.Location()))
	b.shows("#causes", "<img class=") // the content arrives after the blank page
	assert.Positive(t, run(b, chromedp.Evaluate[float64](`document.querySelector(".chart .s0").getBoundingClientRect().height`)))
	b.press("j\r")
	b.shows("#summary", "3 open")
	staysText("#letters", errorMarkup)

	b.press("jjk\r")
	staysText("#error", errorMarkup)
	staysText("#body", `"comment": "`+bodyMarkup)
	staysText("aside", bodyMarkup)
	assert.Equal(t, 2, run(b, chromedp.Evaluate[int](`document.querySelectorAll("#attempts tbody tr").length`)))
	letterPage := run(b, chromedp.Location())
	b.press("e")
	staysText("textarea", bodyMarkup)
	sent := []string{orders[0].Body, orders[1].Body, orders[2].Body}
	assert.Contains(t, sent, run(b, chromedp.Evaluate[string](`document.querySelector("textarea").value`)))

	b.follow(chromedp.Navigate(letterPage))
	b.press("d")
	run(b, chromedp.SendKeys(chromedp.CSS("[name=note]"), "by mistake"))
	b.press("\r")
	b.shows("#state", "done")
	b.click("#see")
	b.shows("#status", "discarded")
	b.press("u")
	b.click("#confirm")
	b.shows("#state", "done")

	b.follow(chromedp.Navigate(v.base + "/?contains=number-"))
	b.press("jr")
	b.shows("h1", "Replay 3 letters in stage local?")
	staysText("table", "<img class=")
	run(b, chromedp.SendKeys(chromedp.CSS("[name=rate]"), "x\r"))
	b.shows("#problem", "the rate must be a number")
	run(b, chromedp.Evaluate[string](`document.querySelector("[name=rate]").value = "100"`))
	b.click("#confirm")
	b.shows("#totals", "3 pending")
	b.shows("#state", "trial")
	b.photograph("replay-live")
	require.NoError(t, os.WriteFile(gate, nil, 0o600))
	b.shows("#state", "done")
	b.shows("#totals", "3 sent 3 succeeded 0 failed again 0 pending")
	b.photograph("replay-done")
	b.click("#see")
	b.shows("#summary", "3 resolved")
	b.follow(chromedp.Navigate(letterPage))
	b.shows("#log", "replay 1, handled")

	run(b, chromedp.KeyEvent("?"))
	b.shows("#keys:popover-open", "Next row")
	b.photograph("keys")
	background := chromedp.Evaluate[string](`getComputedStyle(document.body).backgroundColor`)
	before := run(b, background)
	run(b, chromedp.KeyEvent("t"))
	b.press(".")
	assert.NotEqual(t, before, run(b, background), "the theme changes, and is remembered")

	checkDownload(b, letterPage, sent)
	checkAnotherPortGetsNothing(b, letterPage)
}
