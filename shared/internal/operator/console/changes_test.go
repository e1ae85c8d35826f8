package console_test

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

func TestDiscardTakesWhatWasPreviewedAndRestoreUndoesIt(t *testing.T) {
	t.Parallel()
	letters := append(newLetters(3, "test traffic", "{}"), newLetter("declined", "{}"))
	stage := plant(t, "discard", letters...)
	v := serve(t, stage, false).signIn()
	action := v.action("/discard?cause=traffic")

	archiveLetters(t, stage, newLetter("test traffic", "{}"))

	v.send(http.MethodPost, action, url.Values{"note": {" "}}).is(http.StatusBadRequest, "say why")
	long := strings.Repeat("n", 2000)
	assert.Contains(t, v.send(http.MethodPost, action, url.Values{"note": {long}}).is(http.StatusBadRequest, "the limit is").body, long)
	for range 2 {
		v.send(http.MethodPost, action, url.Values{"note": {"<b>load</b> test"}}).is(http.StatusOK)
	}
	v.await(action, "3 discarded")
	assert.Equal(t, 1, strings.Count(v.get("/changes").text(), "Discard of 3 letters"), "a second click starts nothing")
	assert.Equal(t, 2, countWith(t, stage, ops.StatusOpen))
	v.get("/letter?id="+letters[0].ID).is(http.StatusOK, "discard: <b>load</b> test", "arn:aws:")

	v.await(v.confirm("/restore", nil), "3 restored")
	assert.Equal(t, 5, countWith(t, stage, ops.StatusOpen))
	v.send(http.MethodPost, "/changes/unknown", url.Values{"body": {"an edit"}}).is(http.StatusGone, "nothing was done", "an edit")
}

func TestAReplayThatFailsAgainStopsAndSaysWhy(t *testing.T) {
	t.Parallel()
	stage := plant(t, "unfixed", newLetters(60, "declined", `{"unfixed":true}`)...)
	v := serve(t, stage, false).signIn()
	for field, value := range map[string]string{"rate": "NaN", "tolerate": "-1"} {
		v.send(http.MethodPost, v.action("/replay"), url.Values{field: {value}}).is(http.StatusBadRequest, "must be")
	}
	v.await(v.confirm("/replay", nil), "Letters failed again").is(http.StatusOK, "0 succeeded", "the bug is still there", "Try again")
	sent := 0
	_, err := stage.Each(t.Context(), ops.Filter{}, func(l ops.Letter) error {
		sent += len(l.Actions)
		return nil
	})
	require.NoError(t, err)
	assert.LessOrEqual(t, sent, replay.MaxTrial)
}

func TestAnEditedBodyGoesAsACopy(t *testing.T) {
	t.Parallel()
	l := newLetter("declined", `{"unfixed":true}`)
	l.Consumer = "shipping"
	v := serve(t, plant(t, "edit", l), false).signIn()
	v.get("/replay?edit=1&id="+l.ID).is(http.StatusOK, l.Message.Body)
	v.await(v.confirm("/replay?edit=1&id="+l.ID, url.Values{"body": {"{\r\n}"}}), "Every letter was handled")
	v.get("/letter?id="+l.ID).is(http.StatusOK, "resolved", "its edited copy", `"unfixed": true`)
}

func TestAnEditThatIsNoLongerJSONIsConfirmedFirst(t *testing.T) {
	t.Parallel()
	l := newLetter("declined", `{"unfixed":true}`)
	l.Consumer = "shipping"
	stage := plant(t, "broken-edit", l)
	v := serve(t, stage, false).signIn()
	edit := v.action("/replay?edit=1&id=" + l.ID)
	warned := v.send(http.MethodPost, edit, url.Values{"body": {"{typo}"}}).is(http.StatusBadRequest, "the edited body is not. Line 1", "{typo}")
	assert.Contains(t, warned.body, `name="anyway"`)
	assert.Equal(t, 1, countWith(t, stage, ops.StatusOpen))
	v.send(http.MethodPost, edit, url.Values{"body": {"{typo}"}, "anyway": {"on"}})
	v.await(edit, "The edited copy failed")
}

func TestStoppingAReplayLosesNothing(t *testing.T) {
	t.Parallel()
	body, release := gated(t)
	stage := plant(t, "stop", newLetters(45, "declined", body)...)
	v := serve(t, stage, false).signIn()
	progress := v.confirm("/replay", nil)
	v.await(progress, "A small trial goes first")
	require.Eventually(t, func() bool { return countWith(t, stage, ops.StatusReplaying) > 0 }, patience, tick)
	v.send(http.MethodPost, progress+"/stop", nil).is(http.StatusOK)
	v.await(progress, "You stopped it")

	v.confirm("/replay", nil)
	assert.ErrorContains(t, v.end(), "was interrupted")

	release()
	v = serve(t, stage, false).signIn()
	v.confirm("/replay", nil)
	v.await("/letters", "45 resolved")
}

// linkByID returns the address of the page's link with that id.
func (a answer) linkByID(id string) string {
	a.t.Helper()
	found := regexp.MustCompile(`id="` + id + `" href="([^"]*)"`).FindStringSubmatch(a.body)
	require.NotNil(a.t, found, "no link %q in %s", id, a.text())
	return html.UnescapeString(found[1])
}

func TestAStoppedReplayKeepsCountingAndCanBeTriedAgain(t *testing.T) {
	t.Parallel()
	body, release := gated(t)
	stage := plant(t, "counting", newLetters(12, "declined", body)...)
	v := serve(t, stage, false).signIn()
	progress := v.confirm("/replay", url.Values{"rate": {"77"}, "note": {"second try"}})
	v.await(progress, "10 pending")
	v.send(http.MethodPost, progress+"/stop", nil).is(http.StatusOK)
	stopped := v.await(progress, "You stopped it")
	assert.Contains(t, stopped.body, "data-live")

	v.get("/restore?status=replaying").is(http.StatusOK, "No letters to restore", "10 that may still be running")
	forced, _, err := stage.PlanForcedRestore(t.Context(), ops.Filter{Statuses: []ops.Status{ops.StatusReplaying}})
	require.NoError(t, err)
	assert.Equal(t, 10, forced.Letters)

	release()
	assert.NotContains(t, v.await(progress, "10 succeeded").is(http.StatusOK, "0 pending", "2 not sent").body, "data-live")
	again := v.get(stopped.linkByID("again")).is(http.StatusOK, "Replay 2 letters")
	assert.Contains(t, again.body, `value="77"`)
	assert.Contains(t, again.body, `value="second try"`)
}

func TestAnEditSurvivesAConsumerWithNoRetryMapping(t *testing.T) {
	t.Parallel()
	l := newLetter("declined", "{}")
	stage := plant(t, "unmapped", l)
	for i := range stage.Consumers {
		stage.Consumers[i].Queues.Retry.ARN += "-unmapped"
	}
	v := serve(t, stage, false).signIn()
	const refusal, edited = "has no mapping for its retry queue", `{"typed":"with care"}`
	v.get("/replay?edit=1&id="+l.ID).is(http.StatusOK, refusal)
	ended := v.await(v.confirm("/replay?edit=1&id="+l.ID, url.Values{"body": {edited}}), refusal).is(http.StatusOK, "0 sent", edited)
	v.get(ended.linkByID("again")).is(http.StatusOK, "Replay 1 letter", edited)
}

func TestAFailedEditLeadsToTheNewLetterAndTheOriginalStaysClosed(t *testing.T) {
	t.Parallel()
	l := newLetter("declined", "{}")
	stage := plant(t, "replaced", l)
	v := serve(t, stage, false).signIn()
	const edited = `{"unfixed":true}`
	ended := v.await(v.confirm("/replay?edit=1&id="+l.ID, url.Values{"body": {edited}}), "The edited copy failed")
	original, _, err := stage.Find(t.Context(), "", l.ID)
	require.NoError(t, err)
	copied := message.Message{ID: original.Actions[0].Copy, Body: edited, Origin: message.Origin{Source: message.SQS}}
	assert.Equal(t, "/letter?consumer=payments&id="+copied.ID, ended.linkByID("see"))

	// The archiver writes to stage local's bucket, so this stage needs the letter planted.
	archiveLetters(t, stage, letter.New("payments", copied, letter.Rejected, letter.NewFailure("unfixed", "", ""), time.Now()))
	v.get(ended.linkByID("again")).is(http.StatusOK, "Replay 1 letter", copied.ID, edited)

	for _, path := range []string{"/restore", "/restore?id=" + l.ID} {
		v.get(path).is(http.StatusOK, "No letters to restore", "1 that an edited copy replaced")
	}
}
