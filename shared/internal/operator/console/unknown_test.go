package console_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/letter"
)

func TestAnUnknownOutcomeIsCheckedAndThenSettled(t *testing.T) {
	t.Parallel()
	letters := newLetters(2, "HTTP 504", "{}")
	for i := range letters {
		letters[i].Reason, letters[i].OnceKey = letter.Unknown, ledger.HashKey(letters[i].ID)
	}
	stage := plant(t, "unknown", letters...)
	v, charged, uncharged := serve(t, stage, false).signIn(), "?id="+letters[0].ID, "?id="+letters[1].ID
	v.get("/letter"+charged).is(http.StatusOK, "Check first")
	v.get("/replay").is(http.StatusOK, "Check first", "none took effect")
	v.send(http.MethodPost, v.action("/replay"), nil).is(http.StatusBadRequest, "its own confirmation")
	assert.Equal(t, 2, countWith(t, stage, ops.StatusOpen))

	v.get("/discard"+charged).is(http.StatusOK, "skip a resend")
	v.await(v.confirm("/discard"+charged, url.Values{"note": {"paid"}, "checked": {"took-effect"}}), "1 discarded")
	v.get("/letter"+charged).is(http.StatusOK, "discard, took effect")
	v.await(v.confirm("/replay"+uncharged, url.Values{"checked": {"no-effect"}}), "1 succeeded")
}
