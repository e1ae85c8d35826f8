package main

import (
	"context"
	"net/http"
	"testing"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
	"github.com/siding-dlq/siding/shared/letter"
)

var (
	prod    = consumertest.FromStage("../../infra/stages/prod.yaml", "payments")
	payment = consumertest.Message{Key: "ada", Body: `{"payment_id":"p-1","cents":500}`}
)

func charged(context.Context, Payment) error { return nil }

func TestAResendIsSkipped(t *testing.T) {
	c := consumertest.New(t, handler(charged), prod)
	if first, resend := c.Run(payment)[0], c.Run(payment)[0]; !first.Handled || !resend.Skipped {
		t.Errorf("got %+v, then %+v", first, resend)
	}
}

func TestABadPaymentBlocksItsAccount(t *testing.T) {
	got := consumertest.New(t, handler(charged), prod).Run(consumertest.Message{Key: "ada", Body: `{"payment_id":"p-0"}`}, payment)
	if bad := got[0]; bad.Letter == nil || bad.Letter.Reason != letter.Rejected {
		t.Errorf("the payment with no amount was not rejected: %+v", bad)
	}
	if next := got[1]; !next.Discarded {
		t.Errorf("the next payment did not wait: %+v", next)
	}
}

func TestAGatewayTimeoutIsRetried(t *testing.T) {
	status := http.StatusGatewayTimeout
	got := consumertest.New(t, handler(func(context.Context, Payment) error {
		defer func() { status = http.StatusOK }()
		return consumer.CheckResponse(&http.Response{StatusCode: status})
	}), prod).Run(payment)[0]
	if !got.Handled || len(got.Runs) != 2 {
		t.Errorf("got %+v", got)
	}
}
