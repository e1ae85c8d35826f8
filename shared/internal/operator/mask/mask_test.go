package mask

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

var names = settings.Mask{Fields: []string{"name", "items.cvv", "accounts.*.iban"}, Attributes: []string{"email"}}

func letterWith(body, errorText string) letter.Letter {
	f := letter.NewFailure(errorText, "", "")
	l := letter.New("c", message.Message{ID: "m", Body: body}, letter.Rejected, f, time.Unix(1, 0))
	l.History = []letter.Run{{Failure: f}}
	return l
}

func gzipped(t *testing.T, text string) string {
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	_, err := zip.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, zip.Close())
	return out.String()
}

func TestBodies(t *testing.T) {
	const ada, hidden = `{"name":"Ada","n":1}`, `{"name":X,"n":1}`
	for body, want := range map[string]string{
		ada: hidden, "\ufeff" + ada + "\r\n": hidden, gzipped(t, ada): hidden,
		fmt.Sprintf(`{"Type":"Notification","TopicArn":"a","Message":%q}`, base64.StdEncoding.EncodeToString([]byte(gzipped(t, ada)))): hidden,
		fmt.Sprintf(`{"MessageBody":%q,"QueueUrl":"u"}`, ada):                                                                          hidden,
		fmt.Sprintf(`{"Message":%q,"TargetArn":"t"}`, ada):                                                                             hidden,
		fmt.Sprintf(`{"Message":%q,"TopicArn":"t"}`, ada):                                                                              hidden,
		fmt.Sprintf(`{"Payload":%q,"FunctionName":"f"}`, ada):                                                                          hidden,

		`{ "NAME" : {"a":[1]}, "n\u0061me":2, "n": 1e999 }`: `{ "NAME" : X, "n\u0061me":X, "n": 1e999 }`,
		`[{"items":[[{"cvv":1}],{"cvv":2,"n":3},"pen"]}]`:   `[{"items":[[{"cvv":X}],{"cvv":X,"n":3},"pen"]}]`,
		`{"items.cvv":1,"accounts":{"a.b":{"iban":"x"}}}`:   `{"items.cvv":X,"accounts":{"a.b":{"iban":X}}}`,
		`{"items":"{\"cvv\":1}","other":{"name":1}}`:        `{"items":X,"other":{"name":1}}`,

		`{"name":"Ada"`: "[masked]", `"Ada"`: "[masked]", "\x0a\x03Ada": "[masked]", gzipped(t, ada)[:20]: "[masked]",
		"": "", gzipped(t, "{}"): gzipped(t, "{}"),
	} {
		l, masked := Letter(letterWith(body, "boom"), names)
		assert.Equal(t, strings.ReplaceAll(want, "X", `"[masked]"`), strings.ReplaceAll(l.Message.Body, "X", `"[masked]"`), "%q", body)
		assert.Equal(t, want != body, masked, "%q", body)
	}
}

func TestNoPartOfALetterQuotesAMaskedValue(t *testing.T) {
	const body = `{"Type":"Notification","TopicArn":"a","Message":"{\"name\":\"Zoë Quill\",\"items\":[{\"cvv\":987}]}","MessageAttributes":{"email":{"Value":"zq@post.example"}}}`
	stored := letterWith(body, `no account for QUILL ("Zo\u00eb Quill", 987) at /?to=zq%40post.example`)
	stored.Message.Key, stored.Message.Attributes = "zq@post.example", message.Attributes{{Name: "Email", Value: "zq@post.example"}, {Name: "tenant", Value: "acme"}}
	stored.Message.Origin.RabbitMQ.Properties = `{"headers":{"email":{"bytes":[122,113]}}}`
	stored.Message.Origin.DeadLetter.Error = stored.Error
	before, err := stored.Marshal()
	require.NoError(t, err)

	l, _ := Letter(stored, names)
	shown, err := l.Marshal()
	require.NoError(t, err)
	assert.NotRegexp(t, `(?i)zo|quill|987|zq|post|122,`, string(shown))
	assert.Regexp(t, `no account for .*acme`, string(shown))
	after, err := stored.Marshal()
	require.NoError(t, err)
	assert.Equal(t, before, after)
}

func FuzzMaskJSON(f *testing.F) {
	f.Add(`[{"items":[{"cvv":1}],"name" : "a", "accounts":{"":{"iban":null}}}]`)
	f.Fuzz(func(t *testing.T, body string) {
		l, _ := Letter(letterWith(body, "boom"), names)
		var before, after struct{ Name any }
		if json.Unmarshal([]byte(body), &before) == nil && before.Name != nil && l.Message.Body != "[masked]" {
			require.NoError(t, json.Unmarshal([]byte(l.Message.Body), &after))
			require.Equal(t, "[masked]", after.Name)
		}
	})
}

func TestMetadataThatRepeatsAMaskedValueIsMasked(t *testing.T) {
	stored := letterWith(`{"name":"Quill"}`, "boom")
	stored.Message.Attributes = message.Attributes{{Name: "ErrorMessage", Value: "Quill is barred"}, {Name: "tenant", Value: "acme"}}
	o := &stored.Message.Origin
	o.SQS = `{"MessageGroupId":"quill","MessageDeduplicationId":"quill-7","SenderId":"AIDA"}`
	o.RabbitMQ.Properties = `{"correlationId":"quill","type":"order","headers":{"ErrorMessage":{"bytes":[81,117]}}}`
	o.RabbitMQ.Death.RoutingKeys = []string{"customer.quill"}
	note := "refunded Quill"

	l, _ := Letter(stored, names, &note)
	shown, err := l.Marshal()
	require.NoError(t, err)
	assert.NotRegexp(t, `(?i)quill|81,117`, string(shown))
	for _, kept := range []string{"is barred", "acme", "AIDA", "order", "customer."} {
		assert.Contains(t, string(shown), kept)
	}
	assert.Equal(t, "refunded [masked]", note)
	assert.Equal(t, []string{"customer.quill", "Quill is barred"}, []string{o.RabbitMQ.Death.RoutingKeys[0], stored.Message.Attributes[0].Value})
}

func TestErrorsAreMaskedWholeIfThePayloadIsNotInTheLetter(t *testing.T) {
	lost := letterWith("", "Quill is barred")
	lost.MessageLost = "its spill has expired"
	inS3 := letterWith(`["software.amazon.payloadoffloading.PayloadS3Pointer",{"s3BucketName":"b","s3Key":"k"}]`, "Quill is barred")
	notice := letterWith("", "Quill is barred")
	notice.Message.Origin.DeadLetter.Consumer = "first"
	for _, stored := range []letter.Letter{lost, inS3, notice} {
		l, masked := Letter(stored, names)
		assert.True(t, masked)
		assert.Equal(t, []string{"[masked]", "[masked]", "[masked]", ""}, []string{l.Error, l.Cause, l.History[0].Error, l.Stack})
	}
}

func TestMasksApplyInsideEveryWrapper(t *testing.T) {
	const order = `{"customer":{"email":"zq@post.example"}}`
	encoded := base64.StdEncoding.EncodeToString([]byte(order))
	lambdaEvent := fmt.Sprintf(`{"Records":[{"EventSource":"aws:sns","Sns":{"Message":%q}}]}`, order)
	destination := `{"requestContext":{"functionArn":"f","condition":"c"},"responsePayload":{"errorMessage":"zq@post.example"},"requestPayload":`
	for _, c := range []struct{ body, field string }{
		{`{"source":"s","detail-type":"t","detail":` + order + `}`, "detail"},
		{`{"specversion":"1.0","type":"t","subject":"zq@post.example","data":` + order + `}`, "data"},
		{fmt.Sprintf(`{"specversion":"1.0","type":"t","data":%q}`, order), "data"},
		{`{"specversion":"1.0","type":"t","data_base64":"` + encoded + `"}`, "data_base64"},
		{lambdaEvent, "Records.Sns.Message"},
		{destination + order + `}`, "requestPayload"},
		{destination + lambdaEvent + `}`, "*.Records.Sns.Message"},
		{`{"body":"` + encoded + `","properties":{"body_encoding":"base64"}}`, "body"},
		{`{"Headers":{"NServiceBus.MessageId":"7"},"Body":"` + encoded + `"}`, "Body"},
		{`{"messageType":["urn:message:A"],"message":` + order + `}`, "message"},
	} {
		for _, path := range []string{"customer.email", c.field + ".customer.email"} {
			l, masked := Letter(letterWith(c.body, "bounced: zq@post.example"), settings.Mask{Fields: []string{path}})
			assert.True(t, masked)
			assert.Equal(t, `{"customer":{"email":"[masked]"}}`, l.Message.Body, "%s in %s", path, c.body)
			assert.NotRegexp(t, "zq|post", l.Error)
		}
	}
}

func TestARabbitMQHeaderThatNestsAMaskedValueIsMasked(t *testing.T) {
	for name, list := range map[string]string{"Quill": "81,117,105,108,108", "李明": "-26,-99,-114,-26,-104,-114"} {
		deaths := `[{"count":1,"routing-keys":[{"bytes":[99,46,` + list + `]}]}]`
		stored := letterWith(`{"name":"`+name+`"}`, "boom")
		stored.Message.Attributes = message.Attributes{{Name: "CC", Type: "JSON", Value: `[{"bytes":[101,117]}]`}, {Name: "x-death", Type: "JSON", Value: deaths}}
		stored.Message.Origin.RabbitMQ.Properties = `{"headers":{"x-death":` + deaths + `}}`

		l, _ := Letter(stored, names)
		shown, err := l.Marshal()
		require.NoError(t, err)
		assert.NotContains(t, string(shown), list)
		assert.Contains(t, string(shown), "101,117")
	}
}

func TestAKafkaValueThatWasNotBase64IsMasked(t *testing.T) {
	stored := letterWith(`{"name":"Quill"}`, "boom")
	stored.Message.Origin.Kafka.Extra = `{"value":{"name":"Quill"},"key":"Quill!","valueSchemaMetadata":{"schemaId":"7"}}`
	l, _ := Letter(stored, names)
	assert.JSONEq(t, `{"value":"[masked]","key":"[masked]","valueSchemaMetadata":{"schemaId":"7"}}`, l.Message.Origin.Kafka.Extra)
}
