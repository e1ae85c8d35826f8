package main

import (
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/consumertest"
	"github.com/siding-dlq/siding/shared/letter"
)

func reasonsOf(results []consumertest.Result) (reasons []letter.Reason) {
	for _, r := range results {
		if r.Handled {
			reasons = append(reasons, "handled")
		} else {
			reasons = append(reasons, r.Letter.Reason)
		}
	}
	return reasons
}

func TestOrders(t *testing.T) {
	c := consumertest.New(t, handle)
	for body, want := range map[string]letter.Reason{
		`{"id":"a","do":"ok","other":1}`:                        "handled",
		`{"id":"a","do":"fail","times":2}`:                      "handled",
		`{"id":"a","do":"crash","times":0}`:                     "handled",
		`{"id":"a","do":"hang","until":"2000-01-01T00:00:00Z"}`: "handled",
		`{"id":"a","do":"fail","until":"2999-01-01T00:00:00Z"}`: letter.Exhausted,
		`{"id":"a","do":"panic","times":3}`:                     letter.Exhausted,
		`{"id":"a","do":"permanent"}`:                           letter.Rejected,
		`{"id":"a","do":"permanent","until_replay_in":"other"}`: "handled",
		`{"id":"a","do":"dance"}`:                               letter.Malformed,
		`{"do":"ok"}`:                                           letter.Malformed,
		`null`:                                                  letter.Malformed,
	} {
		assert.Equal(t, []letter.Reason{want}, reasonsOf(c.Run(consumertest.Message{Body: body})), body)
	}
}

func TestErrorSetsTheText(t *testing.T) {
	c := consumertest.New(t, handle, consumertest.WithSettings("retry: {attempts: 1, max_outage: 0s}"))
	for _, do := range []string{"fail", "permanent", "unavailable", "unreachable"} {
		got := c.Run(consumertest.Message{Body: `{"id":"a","error":"100% \"gone\"","do":"` + do + `"}`})
		assert.Equal(t, `100% "gone"`, got[0].Letter.Error, do)
	}
}

func TestUnreachableIsARefusedConnection(t *testing.T) {
	err := (&drill{Do: "unreachable"}).fail()
	assert.ErrorIs(t, err, syscall.ECONNREFUSED)
	assert.ErrorAs(t, err, new(*net.OpError))
	assert.ErrorContains(t, err, "connection refused")
}

func TestSampleEvents(t *testing.T) {
	stage := "../../infra/stages/dev.yaml"
	got := consumertest.New(t, handle, consumertest.FromStage(stage, "drill")).RunEvent("../../events/sqs-drill.json")
	assert.Equal(t, []letter.Reason{"handled", letter.Exhausted, letter.Rejected, letter.Malformed}, reasonsOf(got))
	got = consumertest.New(t, handle, consumertest.FromStage(stage, "drill-fifo")).RunEvent("../../events/sqs-drill-fifo.json")
	assert.Equal(t, []letter.Reason{letter.Exhausted, "handled", "handled", "handled"}, reasonsOf(got))
}

func TestOnceSkipsADuplicate(t *testing.T) {
	c := consumertest.New(t, handle)
	assert.True(t, c.Run(consumertest.Message{Body: `{"id":"a","do":"fail","times":1,"once":"k"}`})[0].Handled)
	assert.True(t, c.Run(consumertest.Message{Body: `{"id":"b","do":"permanent","once":"k"}`})[0].Skipped)
	assert.Equal(t, letter.Unknown, c.Run(consumertest.Message{Body: `{"id":"c","do":"panic","once":"other"}`})[0].Letter.Reason)
}
