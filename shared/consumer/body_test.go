package consumer_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

const (
	unwrapping    = "sqs: {unwrap_sns: true}"
	purchaseJSON  = `{"order_id":"é1"}`
	pointerObject = `{"s3BucketName":"b","s3Key":"k"}`
	pointerArray  = `["software.amazon.payloadoffloading.PayloadS3Pointer",` + pointerObject + `]`
	scheduled     = `{"version":"0","id":"e1","detail-type":"Scheduled Event","source":"aws.events","detail":{}}`
	bridged       = `{"version":"0","id":"e1","detail-type":"Placed","source":"shop","detail":` + purchaseJSON + `}`
	cloudEvent    = `{"specversion":"1.0","id":"e1","source":"shop","type":"placed","data":` + purchaseJSON + `}`
	// An extension may come first.
	cloudEventInBase64 = `{"tenant7":"acme","data_base64":"` + purchaseInBase64 + `","type":"placed","specversion":"1.0"}`
	purchaseInBase64   = "eyJvcmRlcl9pZCI6IsOpMSJ9"
)

type purchase struct {
	ID string `json:"order_id"`
}

// checkedPurchase decodes itself, and knows nothing of wrappers.
type checkedPurchase purchase

func (p *checkedPurchase) UnmarshalJSON(text []byte) error {
	return json.Unmarshal(text, (*purchase)(p))
}

// selfUnwrapping decodes itself from inside a notification.
type selfUnwrapping purchase

func (p *selfUnwrapping) UnmarshalJSON(text []byte) error {
	var n struct{ Message string }
	if err := json.Unmarshal(text, &n); err != nil {
		return err
	}
	return json.Unmarshal([]byte(n.Message), (*purchase)(p))
}

func notified(body, attributes string) string {
	return fmt.Sprintf(`{"Type" : "Notification", "TopicArn" : "arn:aws:sns:us-east-1:111122223333:t", "Message" : %q,
		"Timestamp" : "2026-01-01T00:00:00.000Z", "MessageAttributes" : {%s}}`, body, attributes)
}

// deliver sends one body to a handler of T that accepts whatever it is given.
func deliver[T any](t *testing.T, settings, body string) (seen T, result consumertest.Result) {
	t.Helper()
	result = consumertest.New(t, func(_ context.Context, m consumer.Message[T]) error {
		seen = m.Body
		return nil
	}, consumertest.WithSettings(settings)).Run(consumertest.Message{Body: body})[0]
	return seen, result
}

func refuses[T any](t *testing.T, settings, body, advice string) {
	t.Helper()
	seen, got := deliver[T](t, settings, body)
	if assert.NotNil(t, got.Letter, "%T took %s", seen, body) {
		assert.Equal(t, letter.Malformed, got.Letter.Reason)
		assert.Contains(t, got.Letter.Error, advice)
		assert.Equal(t, body, got.Letter.Message.Body)
	}
}

func accepts[T any](t *testing.T, bodies ...string) {
	t.Helper()
	for _, body := range bodies {
		seen, got := deliver[T](t, "", body)
		assert.True(t, got.Handled, "%T refused %s", seen, body)
	}
}

func TestAWrapperIsNotHandledAsAnEmptyMessage(t *testing.T) {
	type sharesNames struct{ ID, Type, Timestamp, Source string }
	for _, c := range []struct{ settings, body, advice string }{
		{"", notified(purchaseJSON, ""), "unwrap_sns"},
		{"", "\ufeff" + notified(purchaseJSON, "") + "\r\n", "unwrap_sns"},
		{"", pointerObject, "extended client"},
		{"", pointerArray, "extended client"},
		{unwrapping, notified(pointerObject, ""), "extended client"},
		{unwrapping, notified(pointerArray, ""), "extended client"},
		{"", bridged, "$.detail"},
		{unwrapping, notified(bridged, ""), "$.detail"},
		{"", cloudEvent, "ByCloudEventType"},
		{"", cloudEventInBase64, "ByCloudEventType"},
		{unwrapping, notified(cloudEvent, ""), "ByCloudEventType"},
		{"", `{"version":"1.0","requestContext":{"functionArn":"f","condition":"RetriesExhausted"},"requestPayload":` + purchaseJSON + `}`, "RequestPayload"},
		{"", `{"Records":[{"EventSource":"aws:sns","Sns":` + notified(purchaseJSON, "") + `}]}`, "SNSEvent"},
		{"", `{"body":"` + purchaseInBase64 + `","properties":{"body_encoding":"base64"}}`, "Celery"},
		{"", `{"Headers":{"NServiceBus.MessageId":"7"},"Body":"` + purchaseInBase64 + `"}`, "NServiceBus"},
		{"", `{"messageId":"7","messageType":["urn:message:Shop:Placed"],"message":` + purchaseJSON + `}`, "MassTransit"},
		{unwrapping, `{"Type":"SubscriptionConfirmation","TopicArn":"t","Message":"Visit the URL."}`, "SubscribeURL"},
	} {
		refuses[purchase](t, c.settings, c.body, c.advice)
		refuses[*purchase](t, c.settings, c.body, c.advice)
		refuses[sharesNames](t, c.settings, c.body, c.advice)
		refuses[checkedPurchase](t, c.settings, c.body, c.advice)
	}
	refuses[events.SNSEntity](t, "", pointerObject, "extended client")
	refuses[struct {
		SpecVersion string
		Data        purchase
	}](t, "", cloudEventInBase64, "data_base64")
}

func TestATypeThatReadsAWrapperGetsIt(t *testing.T) {
	sns := notified(purchaseJSON, "")
	accepts[events.SNSEntity](t, sns)
	accepts[*struct{ events.SNSEntity }](t, sns)
	accepts[struct{ Message string }](t, sns, notified("", ""))
	accepts[selfUnwrapping](t, sns)
	accepts[events.EventBridgeEvent](t, bridged)
	accepts[struct{ Detail struct{ Absent int } }](t, bridged)
	accepts[struct{ Data purchase }](t, cloudEvent)
	accepts[struct{ SpecVersion, Type string }](t, cloudEvent)
	accepts[struct{ S3Key string }](t, pointerObject)
	accepts[map[string]any](t, sns, bridged, pointerObject)
	accepts[json.RawMessage](t, sns, bridged, pointerObject, pointerArray)
	accepts[[]byte](t, sns, bridged, pointerObject, pointerArray)
	accepts[any](t, sns, bridged, pointerObject, pointerArray)
	accepts[struct{}](t, sns, bridged)
}

func TestABodyThatOnlyResemblesAWrapperIsHandled(t *testing.T) {
	accepts[purchase](t, scheduled, `{"order_id":"1","s3BucketName":"b","s3Key":"k"}`,
		`{"order_id":"1","TopicArn":"t"}`, `{"order_id":"1","cause":`+bridged+`}`, `{"id":"1","cause":`+cloudEvent+`}`,
		`{"specversion":"1.0","type":"ping"}`, `{"specversion":"1.0","type":"ping","data":{ }}`, `{"type":"order","data":{}}`)
}

func TestTimesInANotificationAreHonoured(t *testing.T) {
	c := consumertest.New(t, failing(nil), consumertest.WithSettings(unwrapping))
	timed := func(name string, after time.Duration) consumertest.Message {
		at := c.Now().Add(after).Format(time.RFC3339)
		return consumertest.Message{Body: notified("x", fmt.Sprintf(`%q:{"Type":"String","Value":%q}`, name, at))}
	}
	got := c.Run(timed(message.AttributeNotBefore, 10*time.Minute), timed(message.AttributeExpiresAt, -time.Minute))
	require.Len(t, got[0].Runs, 1)
	assert.InDelta(t, 600, got[0].Runs[0].Seconds(), 2)
	require.NotNil(t, got[1].Letter)
	assert.Equal(t, letter.Expired, got[1].Letter.Reason)
	assert.Empty(t, got[1].Runs)
}

func TestABodyAsWindowsSavesItRunsAndIsArchivedAsItCame(t *testing.T) {
	bodies := []string{"\ufeff" + purchaseJSON, "\r\n" + purchaseJSON + "\r\n\r\n", purchaseJSON + "\r\n\x1a"}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		wide, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(purchaseJSON + "\r\n\x1a")
		require.NoError(t, err)
		bodies = append(bodies, wide)
	}
	c := consumertest.New(t, func(_ context.Context, m consumer.Message[purchase]) error {
		return consumer.Permanent(errors.New(m.Body.ID))
	}, consumertest.WithSettings("kafka: {topic: orders, brokers: [localhost:9092], auth: none, start: earliest}"))
	for _, body := range bodies {
		l := c.Run(consumertest.Message{Body: body})[0].Letter
		require.NotNil(t, l)
		assert.Equal(t, "é1", l.Error, "%q", body)
		assert.Equal(t, body, l.Message.Body)
	}
	seen, _ := deliver[purchase](t, unwrapping, "\ufeff"+notified(purchaseJSON, ""))
	assert.Equal(t, "é1", seen.ID)
}
