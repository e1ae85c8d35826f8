package payload_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/payload"
	"github.com/siding-dlq/siding/shared/message"
)

func zipped(text string) string {
	var out bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = zip.Write([]byte(text))
	_ = zip.Close()
	return out.String()
}

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func inSNS(text string) string {
	quoted, _ := json.Marshal(text)
	return `{"Type":"Notification","TopicArn":"arn","Message":` + string(quoted) + `}`
}

func inLambdaEvent(text string) string {
	return `{"Records":[{"EventSource":"aws:sns","Sns":` + inSNS(text) + `}]}`
}

func inDestination(text string) string {
	return `{"requestContext":{"functionArn":"f","condition":"RetriesExhausted"},"requestPayload":` + text + `}`
}

func TestOpenFindsThePayload(t *testing.T) {
	const order = `{"id":1}`
	encoded := inBase64(zipped(order))
	for _, body := range []string{
		order, inSNS(order), "\ufeff" + inSNS(order), zipped(order), zipped(inSNS(order)), inSNS(encoded),
		encoded, strings.TrimRight(encoded, "="), encoded[:20] + "\r\n" + encoded[20:] + "\r\n", inBase64(order),
		`{"source":"shop","detail-type":"Placed","detail":` + order + `}`,
		`{"specversion":"1.0","type":"placed","data":` + order + `}`,
		inSNS(`{"specversion":"1.0","type":"placed","data_base64":"` + encoded + `"}`),
		inDestination(order), inDestination(inLambdaEvent(order)),
		inBase64(`{"body":"` + inBase64(order) + `","properties":{"body_encoding":"base64"}}`),
		`{"Headers":{"NServiceBus.MessageId":"7"},"Body":"` + inBase64(order) + `","S3BodyKey":null}`,
		`{"messageType":["urn:message:Shop:Placed"],"message":` + order + `}`,
	} {
		m, err := payload.Open(message.Message{Body: body})
		require.NoError(t, err, "%q", body)
		assert.Equal(t, order, m.Body)
	}
}

func TestOpenSaysWhyAPayloadIsOutOfReach(t *testing.T) {
	for says, body := range map[string]string{
		"damaged":          zipped("order")[:15],
		"more than 16 MiB": zipped(strings.Repeat("a", payload.MaxInflatedBytes+1)),
		"layers":           zipped(zipped(zipped(zipped(zipped(zipped(zipped(zipped(zipped("order"))))))))),
		"payload in S3":    `{"Headers":{"NServiceBus.MessageId":"7"},"Body":"","S3BodyKey":"k"}`,
		"S3":               `{"s3BucketName":"b","s3Key":"k"}`,
	} {
		_, err := payload.Open(message.Message{Body: body})
		assert.ErrorContains(t, err, says)
	}
}

func TestUnescapeChangesOnlyJSON(t *testing.T) {
	assert.Equal(t, `{"a":"Zoë 😀 a/b \u0041"}`, payload.Unescape(`{"a":"Zo\u00eb \ud83d\ude00 a\/b \\u0041"}`))
	assert.Equal(t, `C:\new`, payload.Unescape(`C:\new`))
}

func TestOpenLayersNamesEachWrapper(t *testing.T) {
	event := inLambdaEvent("hello")
	m, layers, err := payload.OpenLayers(message.Message{Body: zipped(inDestination(event))})
	require.NoError(t, err)
	assert.Equal(t, "hello", m.Body)
	assert.Equal(t, []payload.Layer{{Wrapper: payload.DestinationRecord, Text: inDestination(event)}, {Wrapper: payload.LambdaSNSEvent, Text: event}}, layers)
}

func TestContainsLooksInsideBase64(t *testing.T) {
	const order = `{"name":"\u5f20\u4e09","note":"???>>>"}`
	for body, want := range map[string][2]bool{
		inBase64("<name>张三</name>"):                                         {true, false},
		`{"data":"` + strings.ReplaceAll(inBase64(order), "/", `\/`) + `"}`: {true, false},
		`{"data":"` + inBase64(zipped(order)) + `"}`:                        {true, false},
		`{"data":"` + inBase64(zipped(order)[:20]) + `"}`:                   {false, true},
		inBase64("\x0a\x80\xff binary data"):                                {false, true},
		`{"id":"0123456789abcdef0123456789abcdef"}`:                         {false, false},
		inBase64(`{"name":"someone else"}`):                                 {false, false},
	} {
		found, unsearched := payload.Contains(body, "张三")
		assert.Equal(t, want, [2]bool{found, unsearched}, body)
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(inDestination(inLambdaEvent(`{"specversion":"1.0","type":"t","data_base64":"e30="}`)))
	f.Add(`{"specversion":"1.0","type":"t","data":"\u12"}`)
	f.Fuzz(func(t *testing.T, body string) {
		if m, err := payload.Open(message.Message{Body: body}); err == nil {
			again, err := payload.Open(m)
			require.NoError(t, err)
			require.Equal(t, m.Body, again.Body)
		}
		found, _ := payload.Contains(body, body[len(body)/2:])
		require.True(t, found)
	})
}
