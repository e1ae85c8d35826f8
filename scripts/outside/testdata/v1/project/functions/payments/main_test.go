package main

import (
	"testing"

	"github.com/siding-dlq/siding/shared/consumertest"
	"github.com/siding-dlq/siding/shared/letter"
)

// This runs the real engine with prod's settings, with no AWS and no waiting.
func TestABadOrderDoesNotStopAGoodOne(t *testing.T) {
	got := consumertest.New(t, handle, consumertest.FromStage("../../infra/stages/prod.yaml", "payments")).Run(
		consumertest.Message{Body: `{}`},
		consumertest.Message{Body: `{"id":"o1"}`},
	)
	if bad := got[0]; bad.Letter == nil || bad.Letter.Reason != letter.Rejected {
		t.Errorf("the order with no id was not rejected: %+v", bad)
	}
	if good := got[1]; !good.Handled {
		t.Errorf("the good order was not handled: %+v", good)
	}
}
