package console_test

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/siding-dlq/siding/shared/internal/operator/console"
	"github.com/siding-dlq/siding/shared/internal/operator/protobody"
	"github.com/siding-dlq/siding/shared/message"
)

// link returns the first link to a page that has the given text in its address.
func (a answer) link(path, holding string) string {
	a.t.Helper()
	found := regexp.MustCompile(`href="(` + path + `\?[^"]*` + holding + `[^"]*)"`).FindStringSubmatch(a.body)
	require.NotNil(a.t, found, path)
	return html.UnescapeString(found[1])
}

func TestARowActsOnTheLettersThatItCounts(t *testing.T) {
	t.Parallel()
	wanted, others := newLetters(2, "order B-14 declined", "{}"), newLetters(5, "order B-27 declined", "{}")
	require.Equal(t, wanted[0].CauseID, others[0].CauseID)
	v := serve(t, plant(t, "rows", append(wanted, others...)...), false).signIn()
	causes := v.get("/?cause=B-14").is(http.StatusOK, " 2 letters ")
	for path, says := range map[string]string{"/letters": " 2 letters ", "/replay": "Replay 2 letters", "/discard": "Discard 2 letters"} {
		v.get(causes.link(path, wanted[0].CauseID)).is(http.StatusOK, says)
	}
	for _, path := range []string{"/discard?id=", "/replay?cause=&since=1h", "/restore?attr=a%3Db&attr="} {
		v.get(path).is(http.StatusBadRequest, "no value")
	}
	v.get("/discard?id=+").is(http.StatusBadRequest, "it is empty")
}

func TestWrappedBodiesAreSearchedAndShown(t *testing.T) {
	t.Parallel()
	wrapped := newLetter("a", `{"Type":"Notification","TopicArn":"arn","Message":"{\"state\":\"paid\"}","MessageAttributes":{"a":{"Value":"1"}}}`)
	wrapped.Message.Attributes = message.Attributes{{Name: "b", Value: "2"}}
	binary := newLetter("b", "\x08\xff\x01")
	binary.Consumer = "shipping"
	file := protodesc.ToFileDescriptorProto(durationpb.File_google_protobuf_duration_proto)
	set, err := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{file}})
	require.NoError(t, err)
	types, err := protobody.Load(set, []string{"shipping=google.protobuf.Duration"})
	require.NoError(t, err)
	v := serveWith(t, plant(t, "wrapped", wrapped, binary), console.Options{Protobuf: types}).signIn()

	both := v.get("/?attr=a%3D1&attr=b%3D2").is(http.StatusOK, " 1 letter ")
	v.get(both.link("/discard", "attr")).is(http.StatusOK, "Discard 1 letter", "attr a=1 attr b=2")
	v.get("/?attr=a%3D1&attr=b%3D3").is(http.StatusOK, "No letters match")
	for _, path := range []string{"/", "/letters", "/replay"} {
		v.get(path+"?where="+url.QueryEscape("state == paid")).is(http.StatusOK, "1 body could not be searched", `in quotes: "paid"`)
	}
	v.get("/letter?id=+"+wrapped.ID+"%0A").is(http.StatusOK, `{ "state": "paid" }`)
	v.get("/letter?view=formatted&id="+wrapped.ID).is(http.StatusOK, `"TopicArn": "arn"`)
	v.get("/letter?id="+binary.ID).is(http.StatusOK, `"255s"`, "Decoded as google.protobuf.Duration")
	for path, name := range map[string]string{
		"/letter/body?id=" + wrapped.ID: "payments-" + wrapped.ID + ".json", "/letter/body?id=" + binary.ID: "shipping-" + binary.ID + ".bin",
		"/letter/event?id=" + wrapped.ID: "payments-" + wrapped.ID + ".event.json",
	} {
		assert.Equal(t, `attachment; filename="`+name+`"`, v.get(path).header.Get("Content-Disposition"))
	}
}

func TestOneUnreadableQueueHidesNoOtherConsumer(t *testing.T) {
	t.Parallel()
	stage := plant(t, "unreadable", newLetter("declined", "{}"))
	stage.Consumers[2].Queues.DLQ.URL += "-gone"
	serve(t, stage, true).signIn().get("/consumers").is(http.StatusBadGateway, "count the messages in", "unknownunknown 1 ", "shipping running 0 in flight")
}

// checkPlaceAndSearchAreKept shares the browser of TestBrowserFitsEveryPageOnAPhone.
func checkPlaceAndSearchAreKept(b tab, v visitor) {
	const search = "/letters?attr=tenant%3Deu-shop&consumer=checkout"
	b.follow(chromedp.Navigate(v.base + search + "&token=" + v.token))
	assert.Equal(b.t, v.base+search, run(b, chromedp.Location()))
	b.shows("#summary", "96 letters")
	b.click(".search button")
	assert.Contains(b.t, run(b, chromedp.Location()), "attr=tenant", "the empty box of the same name does not remove it")
	b.press("jjj\r")
	opened := run(b, chromedp.Location())
	b.back()
	b.shows("#letters tr:nth-child(3):focus-within", "checkout")
	assert.Equal(b.t, opened, run(b, chromedp.Evaluate[string](`document.activeElement.href`)))
}

// checkAPhoneShowsWhatMatters reads only the text that is visible.
func checkAPhoneShowsWhatMatters(b tab, v visitor) {
	run(b, chromedp.EmulateViewport(390, 800))
	for path, says := range map[string]string{"/": `(?s)(quiet|stopped).*last seen \d+ h ago`, "/consumers": `\d+ in flight\s+\d+ retrying`} {
		b.follow(chromedp.Navigate(v.base + path))
		assert.Regexp(b.t, says, run(b, chromedp.Evaluate[string](`document.querySelector("tbody").innerText`)))
	}
}

// largeBody is 900 KB of small JSON objects.
var largeBody = "[" + strings.Repeat(`{"a":"b","c":"d"},`, 50_000) + `"the end"]`

func checkALargeBodyIsShownWhole(b tab, letterPage string) {
	b.follow(chromedp.Navigate(letterPage))
	b.click(`a[href*="whole"]`)
	assert.True(b.t, run(b, chromedp.Evaluate[bool](`document.querySelector("#body").textContent.endsWith('"the end"\n]')`)))
	assert.Zero(b.t, b.count("#body :not(.run)"), "it is not coloured, which would be slow to lay out")
}

func TestLongCausesShowWhereTheyDiffer(t *testing.T) {
	t.Parallel()
	start := strings.Repeat("charge the card: ", 10)
	stage := plant(t, "long", newLetter(start+"stolen", "{}"), newLetter(start+"expired", "{}"))
	serve(t, stage, true).signIn().get("/").is(http.StatusOK, "…stolen", "…expired")
}
