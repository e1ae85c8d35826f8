package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumertest"
	"github.com/siding-dlq/siding/shared/letter"
)

func TestAChargeWhoseAnswerIsLostIsNotRepeated(t *testing.T) {
	requests := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests <- r.URL.Path; r.URL.Path == "/charges" {
			w.WriteHeader(http.StatusGatewayTimeout)
		}
	}))
	defer server.Close()
	c := consumertest.New(t, handler(provider{server.URL, server.Client()}), consumertest.FromStage("../../infra/stages/payments.yaml", "payments"))
	charge := consumertest.Message{Key: "p-1", Body: `{"type":"charge","payment_id":"p-1","cents":500}`}
	refund := consumertest.Message{Key: "p-1", Body: `{"type":"refund","payment_id":"p-1","cents":500}`}

	got := c.Run(charge, charge, refund)
	require.NotNil(t, got[0].Letter)
	assert.Equal(t, letter.Unknown, got[0].Letter.Reason)
	assert.True(t, got[1].Parked && got[2].Parked)

	got = c.DiscardAsDone(got[0].Letter)
	assert.True(t, got[1].Skipped && got[2].Handled)
	require.Len(t, requests, 2)
	assert.Equal(t, []string{"/charges", "/refunds"}, []string{<-requests, <-requests})
}
