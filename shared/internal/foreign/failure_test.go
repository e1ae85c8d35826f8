package foreign

import (
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/message"
)

func messageOf(body string, pairs ...string) message.Message {
	m := message.Message{Body: body}
	for i := 0; i < len(pairs); i += 2 {
		m.Attributes = append(m.Attributes, message.Attribute{Name: pairs[i], Type: "String", Value: pairs[i+1]})
	}
	return m
}

const (
	nServiceBus = `{"NServiceBus.MessageId":"7","NServiceBus.FailedQ":"sales","NServiceBus.ExceptionInfo.ExceptionType":"System.TimeoutException",` +
		`"NServiceBus.ExceptionInfo.Message":"timed out","NServiceBus.ExceptionInfo.StackTrace":"at Handle()"}`
	destination = `{"version":"1.0","requestPayload":{},"requestContext":{"functionArn":"arn:aws:lambda:eu-west-1:111122223333:function:f","condition":`

	stampHeader = `X-Message-Stamp-Symfony\Component\Messenger\Stamp\ErrorDetailsStamp`
	stamps      = `[{"exceptionClass":"Older","exceptionMessage":"older","flattenException":null},` +
		`{"exceptionClass":"App\\NoStock","exceptionCode":0,"exceptionMessage":"\u6ca1\u6709\u5e93\u5b58","flattenException":{"trace_as_string":"#0 {main}"}}]`
	phpStamp    = `Symfony\\Component\\Messenger\\Stamp\\ErrorDetailsStamp`
	phpEnvelope = `O:36:\"Symfony\\Component\\Messenger\\Envelope\":2:{s:44:\"\0Symfony\\Component\\Messenger\\Envelope\0stamps\";a:1:{s:51:\"` + phpStamp + `\";a:2:{` +
		`i:0;O:51:\"` + phpStamp + `\":1:{s:69:\"\0` + phpStamp + `\0exceptionMessage\";s:5:\"older\";}` +
		`i:1;O:51:\"` + phpStamp + `\":2:{s:67:\"\0` + phpStamp + `\0exceptionClass\";s:11:\"App\\NoStock\";` +
		`s:69:\"\0` + phpStamp + `\0exceptionMessage\";s:11:\"\"笔\"; gone\";}}}}`
)

func TestWhatProducersLeave(t *testing.T) {
	for name, c := range map[string]struct {
		m                   message.Message
		text, stack, sameAs string
	}{
		"Lambda's DLQ": {m: messageOf("{}", "ErrorCode", "200", "ErrorMessage", "no stock"), text: "no stock"},
		"SNS":          {m: messageOf("hello", "ErrorCode", "AccessDenied", "ErrorMessage", "not allowed"), text: "AccessDenied: not allowed"},
		"EventBridge":  {m: messageOf("{}", "ERROR_CODE", "NO_RESOURCE"), text: "NO_RESOURCE"},
		"a destination": {
			m:    messageOf(destination + `"RetriesExhausted"},"responsePayload":{"errorType":"KeyError","errorMessage":"'id'","stackTrace":["a","b"]}}`),
			text: "KeyError: 'id'", stack: "a\nb",
		},
		"a Go function's destination": {
			m:    messageOf(destination + `"RetriesExhausted"},"responsePayload":{"stackTrace":[{"line":1}],"errorMessage":"boom"}}`),
			text: "boom",
		},
		"an event that never ran": {m: messageOf(destination + `"EventAgeExceeded"}}`), text: "EventAgeExceeded"},
		"MassTransit": {
			m:    messageOf(`{"messageId":"9"}`, "ERROR_CODE", "OLDER", "MT-Fault-ExceptionType", "System.Exception", "MT-Fault-Message", "bad", "MT-Fault-StackTrace", "at Consume()"),
			text: "System.Exception: bad", stack: "at Consume()", sameAs: "MassTransit 9",
		},
		"MassTransit on SQS":         {m: messageOf(`{"messageId":"9"}`, "MT-Fault-Message", "bad"), text: "bad", sameAs: "MassTransit 9"},
		"Symfony's JSON on SQS":      {m: messageOf("{}", "X-Symfony-Messenger", fmt.Sprintf("{%q:%q}", stampHeader, stamps)), text: `App\NoStock: 没有库存`, stack: "#0 {main}"},
		"Symfony's JSON on RabbitMQ": {m: messageOf("{}", stampHeader, stamps), text: `App\NoStock: 没有库存`, stack: "#0 {main}"},
		"Symfony's PHP":              {m: messageOf(phpEnvelope), text: `App\NoStock: "笔"; gone`},
		"Symfony's PHP in base64":    {m: messageOf(base64.StdEncoding.EncodeToString([]byte(phpEnvelope))), text: `App\NoStock: "笔"; gone`},
		"Symfony, never failed":      {m: messageOf(`O:36:\"Symfony\\Component\\Messenger\\Envelope\":2:{}`)},
		"NServiceBus, wrapped": {
			m: messageOf(`{"Headers":` + nServiceBus + `,"Body":"e30="}`), text: "System.TimeoutException: timed out", stack: "at Handle()", sameAs: "NServiceBus sales 7",
		},
		"NServiceBus, unwrapped": {
			m: messageOf("<x/>", "NServiceBus.AmazonSQS.Headers", nServiceBus), text: "System.TimeoutException: timed out", stack: "at Handle()", sameAs: "NServiceBus sales 7",
		},
		"the named attribute":     {m: messageOf("{}", "why", "mine", "ErrorMessage", "theirs"), text: "mine"},
		"a user's similar fields": {m: messageOf(`{"messageId":"1","headers":[1],"requestContext":{"condition":"new"}}`)},
	} {
		f, found := FailureOf(c.m, "why")
		assert.Equal(t, []any{c.text != "", c.text, c.stack, c.sameAs}, []any{found, f.Error, f.Stack, FrameworkID(c.m)}, name)
	}
}

func FuzzSymfonyEnvelope(f *testing.F) {
	f.Add(phpEnvelope)
	f.Add(phpEnvelope[:len(phpEnvelope)-15])
	f.Fuzz(func(t *testing.T, body string) { assert.LessOrEqual(t, len(symfonyErrorIn(body).text), len(body)) })
}
