package console_test

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// The scenarios take turns in one tab, because a browser is slow to start.
func TestBrowserInAnIncident(t *testing.T) {
	t.Parallel()
	shared := newTab(t)
	run(shared, chromedp.Navigate("about:blank")) // the browser lasts as long as the context of its first action
	for name, scenario := range map[string]func(*testing.T, tab){
		"again": tryAgainTakesTheSameLetters, "bar": aBarOpensWhatItCounts, "strict": blockedKeysAreShownAndReleased,
		"long": aLongLineIsLaidOutInParts, "draft": aTypedEditIsKept, "copy": aFailedCopyIsAwaited, "fresh": pagesKeepUp,
		"twice": aLostReplyMayRunTwice, "unreachable": unreachableAWSGivesOneError, "search": searchesForgiveAndExplain,
		"paused": aPausedConsumerRefusesAReplay,
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(shared.ctx, 2*patience)
			defer cancel()
			b := tab{t, ctx}
			scenario(t, b)
			run(b, chromedp.Navigate("about:blank")) // a page must not refresh itself once its console has ended
		})
	}
}

// unfixed returns a body that fails until fix is called.
func unfixed(t *testing.T) (body string, fix func()) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "fix")
	return fmt.Sprintf(`{"fix":%q}`, file), func() { require.NoError(t, os.WriteFile(file, nil, 0o600)) }
}

func failedAgo(age time.Duration, letters []letter.Letter) []letter.Letter {
	for i := range letters {
		letters[i].FailedAt = time.Now().Add(-age)
	}
	return letters
}

func tryAgainTakesTheSameLetters(t *testing.T, b tab) {
	body, fix := unfixed(t)
	stage := plant(t, "again", failedAgo(2*time.Hour, newLetters(12, "declined", body))...)
	b.open(stage, "/replay?until=1h&cause=declined")
	b.click("#confirm")
	b.shows("#state", "failed again")

	// The trial's letters now have another time and cause, and a letter that was not chosen has the old ones.
	newer := failedAgo(2*time.Hour, newLetters(1, "declined", body))
	_, err := stage.Each(t.Context(), ops.Filter{}, func(l ops.Letter) error {
		if len(l.Actions) > 0 {
			again := letter.New(l.Consumer, l.Message, letter.Rejected, letter.NewFailure("the bug is still there", "", ""), time.Now())
			again.Replay = 1
			newer = append(newer, again)
		}
		return nil
	})
	require.NoError(t, err)
	require.Len(t, newer, 11)
	archiveLetters(t, stage, newer...)
	first := run(b, chromedp.Location())

	fix()
	b.click("#again")
	b.shows("h1", "Replay 12 letters")
	b.click("#confirm")
	b.shows("#state", "done")
	b.click("#see")
	b.shows("#summary", "12 letters 12 resolved")
	b.click(".search button")
	b.shows("#summary", "12 letters 12 resolved")
	b.follow(chromedp.Navigate(first))
	b.shows("#retry", "done")
	b.photograph("tried-again")
}

func aBarOpensWhatItCounts(t *testing.T, b tab) {
	inside := failedAgo(time.Hour, newLetters(1, "declined", "{}"))
	since, until := inside[0].FailedAt.Add(-time.Millisecond), inside[0].FailedAt.Add(time.Millisecond)
	outside := newLetters(2, "declined", "{}")
	outside[0].FailedAt, outside[1].FailedAt = since.Add(-time.Millisecond), until
	query := url.Values{"since": {since.Format(time.RFC3339Nano)}, "until": {until.Format(time.RFC3339Nano)}}
	b.open(plant(t, "bar", append(inside, outside...)...), "/?"+query.Encode())
	b.shows(".chart a title", "1 letter from")
	b.click(".chart a .s0")
	b.shows("#summary", " 1 letter ")
}

func blockedKeysAreShownAndReleased(t *testing.T, b tab) {
	stage, n := throughNetwork(t, ops.LocalStage)
	body, fix := unfixed(t)
	_, err := stage.Send(t.Context(), strictConsumer, []ops.Outgoing{
		{Key: "a", Body: `{"unfixed":true}`}, {Key: "a", Body: `{"fine":true}`}, {Key: "a", Body: `{"fine":true,"n":2}`},
		{Key: "b", Body: body}, {Key: "b", Body: `{"fine":true,"n":3}`},
	})
	require.NoError(t, err)
	const own = "?consumer=" + strictConsumer
	v := serve(t, stage, false).signIn()
	v.await("/"+own, "2 keys, with 3 parked messages")
	v.await("/"+own, "2 open")
	b.visit(v, "/"+own)
	b.shows("#blocking", "Letters of transfers block 2 keys, with 3 parked messages")
	b.photograph("blocked-causes")

	b.visit(v, "/replay"+own+"&key=b")
	b.shows("#preview-notes", "these letters block 1 key, with 1 parked message")
	assert.NotContains(t, b.text("main"), "may already have run")
	b.click("#confirm")
	b.shows("#state", "failed again")
	b.shows("#blocking", "Blocked now: 1 key")
	fix()
	b.click("#again")
	b.click("#confirm")
	b.shows("#blocking", "Released: 1 key")

	b.visit(v, "/letters"+own+"&key=a")
	b.click("a.row")
	b.shows("#blocking", "This letter blocks its key, with 2 parked messages")
	letterPage := run(b, chromedp.Location())
	b.press("d")
	n.set(func(w http.ResponseWriter, r *http.Request) bool {
		return calls(r, sqsSend) && refuse(w, "InvalidAddress")
	})
	b.fill("[name=note]", "refunded")
	b.click("#confirm")
	b.shows("main", "run this discard again")
	b.shows("#blocking", "Blocked now: 1 key, with 2 parked messages")
	n.mend()
	b.click("#again")
	b.shows("#confirm", "Release 1 key")
	b.follow(chromedp.Navigate(letterPage))
	b.photograph("unreleased")
	b.click("#release")
	b.photograph("release")
	b.click("#confirm")
	b.shows("#blocking", "Released: 1 key")
	b.photograph("released")

	b.follow(chromedp.Navigate(letterPage))
	b.press("u")
	b.click("#confirm")
	b.shows("#state", "done")
	b.visit(v, "/replay"+own+"&key=a")
	b.shows("#preview-notes", "may already have run")
}

func aLongLineIsLaidOutInParts(t *testing.T, b tab) {
	line := strings.Repeat("订单 order 已支付 paid ", 33_000) + "the end"
	l := newLetter("bad", line)
	l.Message.Attributes = message.Attributes{{Name: "long", Value: strings.Repeat("订单 order ", 10_000)}}
	b.open(plant(t, "long-line", l), "/letter?id="+l.ID)
	b.click(`a[href*="whole"]`)
	b.awaits(`document.querySelector("#body").innerText`, "已支付 paid") // innerText has only what is laid out
	assert.True(t, b.text("#body") == line, "the body is whole")
	assert.LessOrEqual(t, run(b, chromedp.Evaluate[int](`
		Math.max(...[...document.querySelectorAll("main *")].flatMap((e) => [...e.childNodes]).map((node) => node.data?.length ?? 0))`)), 8<<10)
	assert.Less(t, run(b, chromedp.Evaluate[int](`document.querySelector("#body").innerText.length`)), 64<<10, "only what is in view is laid out")
	b.awaits(`document.querySelector("#body").scrollTop = 1e9, document.querySelector("#body").innerText`, "the end")
	assert.NotContains(t, run(b, chromedp.Evaluate[string](`{
		const [first, second] = document.querySelectorAll("#body .run");
		getSelection().setBaseAndExtent(first, 0, second, 1);
		getSelection().toString();
	}`)), "\n", "a copy gains no line break")
}

func aTypedEditIsKept(t *testing.T, b tab) {
	l := newLetter("declined", "{}")
	stage := plant(t, "draft", l)
	v := b.open(stage, "/letter?id="+l.ID)
	typed := func(selector string) string {
		b.shows(selector, "{")
		return run(b, chromedp.Evaluate[string](fmt.Sprintf(`document.querySelector(%q).value`, selector)))
	}
	const edited = `{"name":"改过的"}`
	b.press("e")
	b.fill("[name=body]", "{ a first try")
	b.press(".")
	assert.Equal(t, "{ a first try", typed("[name=body]"))
	b.photograph("draft")
	b.click("#drop")
	assert.Equal(t, "{}", typed("[name=body]"))

	b.fill("[name=body]", edited)
	editPage := run(b, chromedp.Location())
	b.press("c")
	b.back()
	assert.Equal(t, edited, typed("[name=body]"))

	v.await(v.confirm("/discard?id="+l.ID, url.Values{"note": {"first"}}), "1 discarded")
	b.click("#confirm")
	b.shows("main", "Someone else got to 1 letter first")
	assert.Equal(t, edited, typed("#edited"))
	b.follow(chromedp.Navigate(editPage))
	b.shows("h1", "No letters to replay")
	assert.Equal(t, edited, typed("#edited"))
}

func aFailedCopyIsAwaited(t *testing.T, b tab) {
	l := newLetter("declined", "{}")
	stage := plant(t, "copy", l)
	b.open(stage, "/replay?edit=1&id="+l.ID)
	const edited = `{"unfixed":true}`
	b.fill("[name=body]", edited)
	b.click("#confirm")
	b.shows("#again", "Edit it again")
	b.click("#see")
	b.shows("h1", "on its way to the archive")
	b.back()
	b.shows("#again", "Edit it again")
	b.click("#again")
	b.shows("#edited", edited)

	original, _, err := stage.Find(t.Context(), "", l.ID)
	require.NoError(t, err)
	copied := message.Message{ID: original.Actions[0].Copy, Body: edited, Origin: message.Origin{Source: message.SQS}}
	archiveLetters(t, stage, letter.New(l.Consumer, copied, letter.Rejected, letter.NewFailure("unfixed", "", ""), time.Now()))
	b.shows("#confirm", "Replay 1 letter")
	b.shows("[name=body]", edited)
}

func pagesKeepUp(t *testing.T, b tab) {
	body, release := gated(t)
	letters := newLetters(2, "declined", body)
	stage := plant(t, "fresh", letters...)
	v := b.open(stage, "/consumers")
	for _, path := range []string{"/", "/letters", "/letter?id=" + letters[0].ID, "/replay", "/changes", "/consumers"} {
		b.visit(v, path)
		b.shows("#age", "ago · Refresh")
	}
	const row = `tr:has(a[href="/?consumer=payments"])`
	b.shows(row+" .count", "2")
	run(b, chromedp.Focus(chromedp.CSS(row+" a")))
	archiveLetters(t, stage, newLetter("later", "{}"))
	run(b, chromedp.Evaluate[bool](`dispatchEvent(new Event("visibilitychange"))`)) // as on coming back to the tab
	b.shows(row+":focus-within .count", "3")

	b.visit(v, "/changes")
	progress := v.confirm("/replay?cause=declined", nil)
	b.shows("main table", "trial")
	v.await(progress, "2 pending")
	v.send(http.MethodPost, progress+"/stop", nil).is(http.StatusOK)
	b.shows("main table", "stopped")
	b.click("a.row")
	b.shows("main", "You stopped it. Pending letters will still run")
	release()
	b.shows("main", "every letter has since been handled")

	b.visit(v, "/changes")
	require.NoError(t, v.end())
	b.shows("#gone:not([hidden])", "this page is old")
}

func searchesForgiveAndExplain(t *testing.T, b tab) {
	letters := newLetters(4, "declined", `{"owner":"quill","order":"A-1"}`)
	for i, key := range []string{"quill", "quill", "other", " spaced "} {
		letters[i].Message.Key, letters[i].Message.Attributes = key, message.Attributes{{Name: "n", Value: strconv.Itoa(i)}}
	}
	stage := plant(t, "typed", letters...)
	stage.Consumers[2].Mask.Fields = []string{"owner"}
	v := b.open(stage, "/letters?key=other")
	for name, value := range map[string]string{"contains": "\u3000A-1 ", "key": " quill\u200b", "attr": " n = 1", "cause": " "} {
		b.fill("[name="+name+"]", value)
	}
	b.click(".search button")
	b.shows("#summary", " 1 letter ")
	b.fill("[name=key]", "qui")
	b.click(".search button")
	b.shows(".empty", "Matching is exact")

	b.visit(v, "/letters?key=+spaced+")
	b.click(".search button")
	b.shows("#summary", " 1 letter ")

	b.visit(v, "/letter?id="+letters[0].ID)
	b.shows(`aside a[href*="key"]`, "[masked]")
	b.click(`aside a[href*="key"]`)
	b.shows("#summary", " 2 letters ")
	assert.NotContains(t, run(b, chromedp.Evaluate[string](`location.href + document.body.innerHTML`)), "quill")
	b.photograph("same-key")
	b.press("r")
	b.shows("h1", "Replay 2 letters")
	b.fill("[name=rate]", " 50 ")
	b.click("#confirm")
	b.shows("#state", "done")
}

func aPausedConsumerRefusesAReplay(t *testing.T, b tab) {
	l := newLetter("declined", "{}")
	l.Consumer = strictConsumer
	stage := plant(t, "paused", l)
	stage.Consumers = open(t, ops.LocalStage).Consumers
	_, err := stage.SetPaused(t.Context(), l.Consumer, true, "")
	require.NoError(t, err)
	b.open(stage, "/consumers")
	b.shows("main", "SQS starts deleting messages in ")
	b.photograph("paused")
	b.press("c")
	b.press("r")
	b.shows("#preview-notes", "is paused")
	assert.Equal(t, 1, b.count("#confirm:disabled"))
	b.photograph("refused")

	_, err = stage.SetPaused(t.Context(), l.Consumer, false, "")
	require.NoError(t, err)
	b.press(".")
	assert.Equal(t, 1, b.count("#confirm:enabled"))
	run(b, chromedp.Evaluate[string](`document.querySelector("#confirm").dataset.expires = "2000-01-01T00:00:00Z"`))
	b.shows("#confirm:disabled ~ .unavailable", "out of date")
}
