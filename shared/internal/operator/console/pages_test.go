package console_test

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

func TestSearchAndPaging(t *testing.T) {
	t.Parallel()
	wanted := newLetter("no stock", `{"order":"A&B #1","customer":{"id":42}}`)
	wanted.Consumer, wanted.Reason, wanted.Message.Key, wanted.FailedAt = "shipping", letter.Rejected, "k/1", time.Now().Add(-3*time.Hour)
	v := serve(t, plant(t, "search", append(newLetters(230, "card 4242 declined", "{}"), wanted)...), false).signIn()

	v.get("/").is(http.StatusOK, "231 letters", "230 card * declined", "1 no stock", "Letters per 15 minutes")
	for name, value := range map[string]string{
		"contains": "A&B #1", "where": "customer.id == 42", "cause": "STOCK", "key": "k/1", "consumer": "shipping",
		"reason": "rejected,crashed", "until": "2h", "id": wanted.ID[:13],
	} {
		for _, path := range []string{"/?", "/letters?"} {
			v.get(path+url.Values{name: {value}}.Encode()).is(http.StatusOK, " 1 letter ", "no stock")
		}
	}
	v.get("/letters?page=2&status=open").is(http.StatusOK, "101 to 200 of 231")
	assert.Contains(t, v.get("/letters?status=open").is(http.StatusOK).body, "/letters?page=2&amp;status=open")
	v.get("/letters?page=99999999999999999999").is(http.StatusOK, "201 to 231 of 231", "no stock")
	v.get("/letters?status=resolved").is(http.StatusOK, "No letters match")
}

func TestBadInputIsExplained(t *testing.T) {
	t.Parallel()
	v := serve(t, plant(t, "input"), false).signIn()
	for path, says := range map[string]string{
		"/?since=soon":          "not a time such as 2h",
		"/letters?status=new":   "choose from open",
		"/letters?where=a+%3D=": "where:",
		"/replay?caused=stock":  `no filter "caused"`,
		"/discard?key=a&key=b":  "gives key twice",
		"/discard?key=100%":     "address is damaged",
		"/letter":               "needs an id",
	} {
		v.get(path).is(http.StatusBadRequest, says)
	}
	assert.Contains(t, v.get("/?since=soon&contains=kept").body, `value="kept"`)
	v.get("/letter?id=none").is(http.StatusNotFound, "no letter")
	v.get("/?consumer=none").is(http.StatusNotFound, "unknown consumer")
	v.get("/nowhere").is(http.StatusNotFound, "no such page")
	v.get("/").is(http.StatusOK, "The archive has no letters")
	v.get("/replay").is(http.StatusOK, "No letters to replay")
}

func TestWhatCannotBeListedIsSaid(t *testing.T) {
	t.Parallel()
	stage := plant(t, "damage", newLetter("declined", "{}"))
	const key = "letters/consumer=payments/date=2026-03-01/broken.jsonl.gz"
	store(t, stage, key, []byte("not gzip at all"))
	v := serve(t, stage, false).signIn()
	for _, path := range []string{"/", "/letters", "/replay"} {
		v.get(path).is(http.StatusOK, "Part of the archive is damaged", key, "declined", "Archiving is off for audit")
	}
	v.get("/consumers").is(http.StatusOK, key, "not archived")
	v.get("/letter?id=none").is(http.StatusNotFound, key, "Archiving is off for audit")
	assert.NotContains(t, v.get("/?consumer=payments").text(), "Archiving is off")
}

func TestOriginsAreShown(t *testing.T) {
	t.Parallel()
	kafka, rabbit, passed := newLetter("a", ""), newLetter("b", "{}"), newLetter("c", "{}")
	kafka.ID = "orders/3?&# " + kafka.ID
	kafka.Message = message.Message{
		ID: kafka.ID, Tombstone: true, Attributes: message.Attributes{{Name: "h", Null: true}, {Name: "h"}, {Name: "raw", Value: "\xe9"}},
		Origin: message.Origin{Source: message.Kafka, Kafka: message.KafkaOrigin{Topic: "orders", Offset: 9007199254740993}},
	}
	rabbit.Message.Origin = message.Origin{Source: message.RabbitMQ, RabbitMQ: message.RabbitMQOrigin{
		Queue: "dead", VirtualHost: "/eu", Death: message.RabbitMQDeath{Queue: "work", RoutingKeys: []string{"a.b"}, Count: 2, Reason: "maxlen"},
	}}
	passed.Message.Origin.DeadLetter = message.DeadLetter{Consumer: "shipping", ID: "first", Reason: "rejected", Error: "no stock", Attempts: 1}
	v := serve(t, plant(t, "sources", kafka, rabbit, passed), false).signIn()

	v.get("/letter?id="+url.QueryEscape(kafka.ID)).is(http.StatusOK,
		"From Kafka", "Topicorders", "Partition0", "Offset9007199254740993", "A tombstone", "h null h empty raw0xE9")
	v.get("/letter?id="+rabbit.ID).is(http.StatusOK, "From RabbitMQ", "Virtual host/eu", "Dead-lettered by the broker Reasonmaxlen Queuework", "a.b")
	page := v.get("/letter?id="+passed.ID).is(http.StatusOK, "Dead letter of another consumer", "no stock")
	assert.Contains(t, page.body, "/letter?consumer=shipping&amp;id=first")
}

func TestBodiesAreShownAsTheyAre(t *testing.T) {
	t.Parallel()
	cases := []struct{ body, shows string }{
		{`{"n":12345678901234567890.10,"n":"\u00e9"}`, `{ "n": 12345678901234567890.10, "n": "\u00e9" }`},
		{"\x00\xff<html>", "00 ff 3c 68"},
		{"pay\u202e100\r\n", "payU+202E100U+000D"},
		{strings.Repeat("[", 5000) + strings.Repeat("]", 5000), "text, 10,000 bytes"},
		{strings.Repeat("é", 40000) + "the end", "This is only the start"},
		{strings.Repeat("a\x01", 20000), "too many invisible characters"},
	}
	var letters []letter.Letter
	for _, c := range cases {
		letters = append(letters, newLetter("bad", c.body))
	}
	lost := newLetter("bad", "")
	lost.MessageLost = "its copy was removed"
	v := serve(t, plant(t, "bodies", append(slices.Clone(letters), lost)...), false).signIn()
	for i, c := range cases {
		v.get("/letter?id="+letters[i].ID).is(http.StatusOK, c.shows)
		file := v.get("/letter/body?id=" + letters[i].ID).is(http.StatusOK)
		assert.Equal(t, c.body, file.body)
		assert.Contains(t, file.header.Get("Content-Disposition"), "attachment")
	}
	v.get("/letter?whole=1&id="+letters[4].ID).is(http.StatusOK, "the end")
	v.get("/letter/event?id="+letters[0].ID).is(http.StatusOK, "Records", letters[0].ID)
	v.get("/replay?edit=1&id="+letters[2].ID).is(http.StatusBadRequest, "A text box would alter this body")
	v.get("/letter?id="+lost.ID).is(http.StatusOK, "can only be discarded")
	v.get("/letter/body?id="+lost.ID).is(http.StatusNotFound, lost.MessageLost)
}

func TestAReplacedLetterLeadsToItsCopy(t *testing.T) {
	t.Parallel()
	l := newLetter("declined", "{}")
	v := serve(t, plant(t, "replaced", l), false).signIn()
	v.await(v.confirm("/replay?edit=1&id="+l.ID, url.Values{"body": {`{"unfixed":true}`}}), "The edited copy failed")
	assert.NotContains(t, v.get("/letter?id="+l.ID).is(http.StatusOK, "See the new letter").text(), "Restore…")
}
