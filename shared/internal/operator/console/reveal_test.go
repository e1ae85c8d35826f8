package console_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

func TestMaskedValuesAreShownOnlyWhenRevealed(t *testing.T) {
	t.Parallel()
	l := newLetter("quill has no account", `{"name":"quill"}`)
	stage := plant(t, "private", l)
	stage.Consumers[2].Mask.Fields = []string{"name"}
	v, id := serve(t, stage, false).signIn(), "?id="+l.ID
	for _, path := range []string{"/", "/letters", "/discard" + id, "/replay" + id, "/letter" + id, "/letter/body" + id, "/letter/event" + id} {
		assert.NotContains(t, v.get(path).is(http.StatusOK, "[masked]").body, "quill", path)
	}
	assert.NotContains(t, v.get("/letter"+id+"&view=hex").is(http.StatusOK, "Reveal").body, "71 75")
	for _, path := range []string{"/", "/letter", "/letter/body", "/letter/event"} {
		v.get(path+id+"&reveal=1").is(http.StatusOK, "quill")
	}
	assert.NotContains(t, v.get("/replay"+id+"&edit=1").is(http.StatusBadRequest, "Reveal").body, "quill")
	edit := v.action("/replay" + id + "&edit=1&reveal=1")
	v.send(http.MethodPost, edit, url.Values{"body": {`{"name":"[masked]"}`}}).is(http.StatusBadRequest, "has masked text")
}

func TestRevealingTheCausesKeepsTheSearchAndLastsAcrossPages(t *testing.T) {
	t.Parallel()
	var letters []letter.Letter
	for i := range 101 {
		letters = append(letters, newLetter(fmt.Sprintf("quill has no %cx%cz", 'g'+i/10, 'g'+i%10), `{"name":"quill"}`))
	}
	stage := plant(t, "private-causes", letters...)
	assert.NotContains(t, serve(t, stage, true).signIn().get("/").is(http.StatusOK).text(), "Reveal", "the stage has no masks")

	stage = open(t, stage.Name)
	stage.Consumers[2].Mask.Fields = []string{"name"}
	v := serve(t, stage, true).signIn()
	assert.Contains(t, v.get("/?status=open").body, `href="/?reveal=1&amp;status=open">Reveal`)
	revealed := v.get("/?reveal=1&status=open").is(http.StatusOK, "quill")
	assert.Contains(t, revealed.body, `href="/?status=open">Mask`)
	assert.Contains(t, revealed.body, `href="/?page=2&amp;reveal=1&amp;status=open"`)
	for _, path := range []string{"/?page=2&status=open", "/?reveal=", "/?reveal=0", "/letter?reveal=false&id=" + letters[0].ID, "/letter/body?reveal=0&id=" + letters[0].ID, "/letters?reveal=1"} {
		assert.NotContains(t, v.get(path).is(http.StatusOK, "[masked]").body, "quill", path)
	}
}

// deployMask masks the field "name" behind the back of a running console.
func deployMask(t *testing.T, stage *ops.Stage, deployed settings.DeployedConsumer) {
	deployed.Mask.Fields = []string{"name"}
	text, err := json.Marshal(deployed)
	require.NoError(t, err)
	_, err = ssm.NewFromConfig(stack.Config()).PutParameter(t.Context(), &ssm.PutParameterInput{
		Name: new(settings.ConsumerParameter(stage.Name, deployed.Name)), Value: new(string(text)), Type: "String", Overwrite: new(true),
	})
	require.NoError(t, err)
}

func TestANewMaskAppliesToEarlierChangesAndDrafts(t *testing.T) {
	t.Parallel()
	replayed, edited, drafted := newLetter("declined", `{"unfixed":true}`), newLetter("declined", "{}"), newLetter("declined", `{"name":"quill"}`)
	stage := plant(t, "masked-changes", replayed, edited, drafted)
	v := serve(t, stage, false).signIn()
	const typed = `{"unfixed":true,"name":"quill"}`
	replay, edit := v.confirm("/replay?id="+replayed.ID, nil), v.confirm("/replay?edit=1&id="+edited.ID, url.Values{"body": {typed}})
	v.await(replay, "Letters failed again").is(http.StatusOK, "the bug is still there")
	v.await(edit, "The edited copy failed").is(http.StatusOK, "quill")
	draft := "/replay?edit=1&id=" + drafted.ID
	v.send(http.MethodPost, v.action(draft), url.Values{"body": {typed}, "rate": {"0"}}).is(http.StatusBadRequest, "quill")

	for _, c := range stage.Consumers {
		deployMask(t, stage, c)
	}
	assert.NotContains(t, v.get(replay).is(http.StatusOK, "[masked]").body, "the bug is still there")
	assert.NotContains(t, v.get(edit).is(http.StatusOK, `"name":"[masked]"`).body, "quill")
	assert.NotContains(t, v.get(draft).is(http.StatusBadRequest, `"name":"[masked]"`).body, "quill")
}

func TestAMaskAppliesAsSoonAsItIsDeployed(t *testing.T) {
	t.Parallel()
	for i, path := range []string{"/", "/letters", "/discard", "/letter", "/letter/body"} {
		l := newLetter("quill has no account", `{"name":"quill"}`)
		stage := plant(t, fmt.Sprint("masked-later-", i), l)
		v, address := serve(t, stage, false).signIn(), path+"?id="+l.ID
		v.get(address).is(http.StatusOK, "quill")

		deployMask(t, stage, stage.Consumers[2])
		assert.NotContains(t, v.get(address).is(http.StatusOK, "[masked]").body, "quill", path)
	}
}

func TestBlockedKeysAreShown(t *testing.T) {
	t.Parallel()
	// The ledger is shared, so the consumer gets a name of its own.
	stage, since := plant(t, "strict"), time.Now().Add(-time.Hour)
	stage.Consumers[2].Name, stage.Consumers[2].StrictOrder = "ordered", true
	stage.Consumers[2].Queues.DLQ = stage.Consumers[0].Queues.Retry // one that no test fills
	l := ledger.Ledger{Table: ledger.DynamoDB{API: dynamodb.NewFromConfig(stack.Config()), Name: stage.Table}, Consumer: "ordered"}
	_, err := l.SaveBlock(t.Context(), ledger.HashKey("k"), ledger.Block{Epoch: "e", Key: "<img src=x>", Letter: "expired", Since: since, Tail: 3}, since)
	require.NoError(t, err)
	page := serve(t, stage, true).signIn().get("/consumers").is(http.StatusOK, "ordered has 1 blocked key", "3 messages waiting", "<img src=x>", "no longer exists", "siding release ordered")
	assert.NotContains(t, page.body, "<img src=x>")
}
