package main

import (
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"

	"github.com/siding-dlq/siding/shared/consumertest"
	"github.com/siding-dlq/siding/shared/letter"
)

func TestADeadAddressIsTriedThreeTimesOnEachSource(t *testing.T) {
	post = func(url, _ string, _ io.Reader) (*http.Response, error) {
		if url == "dead" {
			return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
		}
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	}
	for _, name := range []string{"webhooks", "clicks", "invoices"} {
		got := consumertest.New(t, handle, consumertest.FromStage("../../infra/stages/prod.yaml", name)).Run(
			consumertest.Message{Body: `{"url":"dead"}`},
			consumertest.Message{Body: `{"url":"live"}`},
		)
		if dead := got[0]; dead.Letter == nil || dead.Letter.Reason != letter.Exhausted || len(dead.Runs) != 3 {
			t.Errorf("%s: the dead address gave %+v", name, dead)
		}
		if live := got[1]; !live.Handled {
			t.Errorf("%s: the live address gave %+v", name, live)
		}
	}
}
