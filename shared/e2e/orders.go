package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/letter"
)

// payWithin is the value of PAY_WITHIN in the stage named local.
const payWithin = 10 * time.Second

// orderLine is what the orders example and its dead-letter handler log.
type orderLine struct {
	Time     time.Time `json:"time"`
	Msg      string    `json:"msg"`
	OrderID  string    `json:"order_id"`
	Status   string    `json:"status"`
	Reason   string    `json:"reason"`
	LetterID string    `json:"letter_id"`
}

// orders runs the orders example with three orders. The unpaid order is placed twice, so its payment is checked twice.
func orders(t *trial) {
	placed := time.Now()
	for _, event := range []string{
		`{"type":"placed","order_id":"paid","sku":"lamp"}`,
		`{"type":"placed","order_id":"unpaid","sku":"lamp"}`,
		`{"type":"placed","order_id":"unpaid","sku":"lamp"}`,
		`{"type":"placed","order_id":"stuck","sku":"jammed"}`,
	} {
		t.publish(&probe{body: event}, request{})
	}
	require.Eventually(t, func() bool { return len(t.orderLines("order placed", "paid")) > 0 }, maxWait, pollEvery)
	t.publish(&probe{body: `{"type":"paid","order_id":"paid"}`}, request{})

	var l letter.Letter
	t.expect(func(v checker) {
		cancellations := t.orderLines("order cancelled", "unpaid")
		require.Len(v, cancellations, 1)
		assert.GreaterOrEqual(v, cancellations[0].Time.Sub(placed), payWithin)

		checks := t.orderLines("order left alone", "paid")
		require.NotEmpty(v, checks)
		assert.Equal(v, "paid", checks[0].Status)
		assert.Empty(v, t.orderLines("order cancelled", "paid"))

		require.NotEmpty(v, v.letters)
		for _, l = range v.letters {
			assert.Equal(v, letter.Exhausted, l.Reason)
			assert.JSONEq(v, `{"type":"payment_due","order_id":"stuck"}`, l.Message.Body)
		}
	})
	on(t.T, t.target, "orders-notify").expect(func(v checker) {
		var notices []string
		for _, line := range t.orderLines("order needs attention", "stuck") {
			notices = append(notices, fmt.Sprint(line.Reason, " ", line.LetterID))
		}
		assert.Contains(v, notices, "exhausted "+l.ID)
	})
}

// orderLines returns one order's log lines whose message is msg. It works only on a local
// stack, where all functions write to one log.
func (t *trial) orderLines(msg, orderID string) (found []orderLine) {
	lines, _ := t.target.Logs(t.Context(), t.consumer.Function) // never fails on a local stack
	for _, text := range lines {
		var line orderLine
		if strings.Contains(text, msg) && json.Unmarshal([]byte(text), &line) == nil && line.Msg == msg && line.OrderID == orderID {
			found = append(found, line)
		}
	}
	return found
}
