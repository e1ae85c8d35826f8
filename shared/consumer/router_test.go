package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

type unrouted = consumer.Message[consumer.Undecoded]

func ExampleRouter() {
	handle := consumer.Router(consumer.ByDetailType(),
		consumer.On("Order Placed", func(_ context.Context, m consumer.Message[Order]) error {
			fmt.Println("shipping", m.Body.ID)
			return nil
		}),
	)
	// In a function's main, this would be consumer.Start(handle).
	for _, event := range []string{`{"detail-type":"Order Placed","detail":{"order_id":"o-1"}}`, `{"detail-type":"Order Lost"}`} {
		fmt.Println(handle(context.Background(), consumer.Message[consumer.Undecoded]{Raw: event}))
	}
	// Output:
	// shipping o-1
	// <nil>
	// no route for type "Order Lost" in field "detail-type"
}

// answering returns a handler whose error says that it was called, and with which order.
func answering(name string) consumer.Handler[Order] {
	return func(_ context.Context, m consumer.Message[Order]) error { return fmt.Errorf("%s(%s)", name, m.Body.ID) }
}

func TestRouterChoosesARoute(t *testing.T) {
	verbatim := func(_ context.Context, raw string, body any) error { body.(*Order).ID = raw; return nil }
	placed, other := consumer.On("placed", answering("placed")), consumer.Otherwise(answering("other"))
	deleted := consumer.OnTombstone(func(context.Context, unrouted) error { return errors.New("deleted") })
	byHeader := consumer.Router(consumer.ByAttribute("type"), placed, consumer.On("text", answering("text"), consumer.Base64(verbatim)))
	byField := consumer.Router(consumer.ByField("meta.type"), placed, consumer.On("7", answering("seven")), consumer.SkipUnknown())
	byType := consumer.Router(consumer.ByField("Type"), placed, consumer.SkipUnknown())
	byDetail := consumer.Router(consumer.ByDetailType(), placed, other, deleted)
	byEvent := consumer.Router(consumer.ByCloudEventType(), placed, consumer.On("text", answering("text"), verbatim))
	const event = `{"specversion":"1.0","type":`
	typed := func(name string) message.Attributes { return message.Attributes{{Name: "type", Value: name}} }
	dead := &message.DeadLetter{Consumer: "orders"}
	const reached, malformed = letter.Outcome(""), letter.OutcomeMalformed
	for name, c := range map[string]struct {
		router  consumer.Handler[consumer.Undecoded]
		m       unrouted
		outcome letter.Outcome
		text    string
	}{
		"header":                   {byHeader, unrouted{Raw: `{"order_id":"1"}`, Attributes: typed("placed")}, reached, "placed(1)"},
		"route's decoder":          {byHeader, unrouted{Raw: "aGk=", Attributes: typed("text")}, reached, "text(hi)"},
		"not base64":               {byHeader, unrouted{Raw: "secret!", Attributes: typed("text")}, malformed, "not base64"},
		"no header":                {byHeader, unrouted{Raw: `{}`}, malformed, `no type in attribute "type"`},
		"typed tombstone":          {byHeader, unrouted{Tombstone: true, Attributes: typed("placed")}, reached, "placed()"},
		"bare tombstone":           {byField, unrouted{Tombstone: true}, malformed, "OnTombstone"},
		"tombstone route":          {byDetail, unrouted{Tombstone: true}, reached, "deleted"},
		"nested, BOM, escape":      {byField, unrouted{Raw: "\ufeff" + `{"meta":{"type":"pl\u0061ced"},"order_id":"1"}` + "\r\n"}, reached, "placed(1)"},
		"number":                   {byField, unrouted{Raw: `{"meta":{"type":7}}`}, reached, "seven()"},
		"skipped":                  {byField, unrouted{Raw: `{"meta":{"type":"x"}}`}, letter.OutcomeSkipped, ""},
		"null is not skipped":      {byField, unrouted{Raw: `{"meta":{"type":null}}`}, malformed, "no type"},
		"object is no type":        {byField, unrouted{Raw: `{"meta":{"type":{"secret":1}}}`}, malformed, "no type"},
		"SNS is not skipped":       {byField, unrouted{Raw: `{"Type":"Notification","TopicArn":"t","Message":"secret"}`}, malformed, "unwrap_sns"},
		"SNS's Type is no type":    {byType, unrouted{Raw: `{"Type":"Notification","TopicArn":"t","Message":"secret"}`}, malformed, "unwrap_sns"},
		"the producer's own type":  {byType, unrouted{Raw: `{"Type":"Notification","Message":"hi"}`}, letter.OutcomeSkipped, ""},
		"base64, BOM":              {byHeader, unrouted{Raw: "\ufeffaGk=\r\n", Attributes: typed("text")}, reached, "text(hi)"},
		"not JSON":                 {byDetail, unrouted{Raw: `{"secret`}, malformed, "not JSON"},
		"damage is not skipped":    {byField, unrouted{Raw: `{"meta":{"type":"x"},`}, malformed, "not JSON"},
		"a deeper field is not it": {byDetail, unrouted{Raw: `{"a":{"detail-type":"placed"},"b":[{"detail-type":"placed"}],"c":"detail-type"}`}, reached, "other()"},
		"a batch is not one event": {byDetail, unrouted{Raw: `[{"detail-type":"placed","detail":{}},{}]`}, malformed, "decode the body"},
		"two events are not one":   {byDetail, unrouted{Raw: `{"detail-type":"placed","detail":{}}{"detail-type":"placed","detail":{}}`}, malformed, "not JSON"},
		"detail":                   {byDetail, unrouted{Raw: `{"detail-type":"placed","detail":{"order_id":"1"}}`}, reached, "placed(1)"},
		"no detail":                {byDetail, unrouted{Raw: `{"detail-type":"placed"}`}, malformed, `no field "detail"`},
		"CloudEvent":               {byEvent, unrouted{Raw: "\ufeff" + cloudEvent + "\r\n"}, reached, "placed(é1)"},
		"CloudEvent in base64":     {byEvent, unrouted{Raw: cloudEventInBase64}, reached, "placed(é1)"},
		"CloudEvent, binary mode":  {byEvent, unrouted{Raw: purchaseJSON, Attributes: message.Attributes{{Name: "ce_type", Value: "placed"}}}, reached, "placed(é1)"},
		"CloudEvent of XML":        {byEvent, unrouted{Raw: event + `"text","datacontenttype":"text/xml","data":"\u003ca/>"}`}, reached, "text(<a/>)"},
		"CloudEvent of a string":   {byEvent, unrouted{Raw: event + `"text","data":"a"}`}, reached, `text("a")`},
		"CloudEvent, no data":      {byEvent, unrouted{Raw: event + `"placed","data":null}`}, malformed, "decode the body"},
		"CloudEvent, bad base64":   {byEvent, unrouted{Raw: event + `"placed","data_base64":"secret!"}`}, malformed, "not base64"},
		"two CloudEvents":          {byEvent, unrouted{Raw: cloudEvent + cloudEvent}, malformed, "no type"},
		"not a CloudEvent":         {byEvent, unrouted{Raw: `{"type":"placed","data":{}}`}, malformed, "no type"},
		"default":                  {byDetail, unrouted{Raw: `{"order_id":"1"}`}, reached, "other(1)"},
		"dead letter, not JSON":    {byDetail, unrouted{Raw: `{`, DeadLetter: dead}, reached, "other()"},
		"dead letter, bad body":    {byDetail, unrouted{Raw: `{"detail-type":"placed","detail":3}`, DeadLetter: dead}, reached, "placed()"},
	} {
		t.Run(name, func(t *testing.T) {
			err, outcome := c.router(t.Context(), c.m), reached
			require.ErrorContains(t, err, c.text)
			require.NotContains(t, err.Error(), "secret")
			if picked := engine.DecidingError(err); picked != nil {
				outcome = picked.Outcome
			}
			require.Equal(t, c.outcome, outcome)
		})
	}
}

func TestEachUnknownTypeHasItsOwnCause(t *testing.T) {
	got := consumertest.New(t, consumer.Router(consumer.ByField("type"))).Run(consumertest.Message{Body: `{"type":"v1"}`}, consumertest.Message{Body: `{"type":"v2"}`})
	require.Equal(t, `no route for type "v1"`, got[0].Letter.Cause)
	require.NotEqual(t, got[0].Letter.CauseID, got[1].Letter.CauseID)
}

func TestRouterRefusesTwoRoutesForOneType(t *testing.T) {
	route := consumer.On("placed", answering("placed"))
	require.PanicsWithValue(t, `consumer.Router: there are two routes for type "placed"`, func() { consumer.Router(consumer.ByField("type"), route, route) })
}
