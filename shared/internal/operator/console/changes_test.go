package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
)

func TestDiscardTakesWhatWasPreviewedAndRestoreUndoesIt(t *testing.T) {
	t.Parallel()
	letters := append(newLetters(3, "test traffic", "{}"), newLetter("declined", "{}"))
	stage := plant(t, "discard", letters...)
	v := serve(t, stage, false).signIn()
	action := v.action("/discard?cause=traffic")

	var late archive.Object
	require.NoError(t, late.Add(newLetter("test traffic", "{}")))
	key, data, err := late.Close()
	require.NoError(t, err)
	store(t, stage, key, data)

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
