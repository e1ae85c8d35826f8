package handoff

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/sqsio"
)

func TestTheTimerHasAHopLimitOfItsOwn(t *testing.T) {
	next := func(hops int) error {
		records, err := sqsio.ParseEvent(fmt.Appendf(nil, `{"Records":[{"eventSource":"aws:sqs","messageId":"1",
			"body":"{\"history\":{\"not_before\":\"9999-01-01T00:00:00Z\"}}",
			"messageAttributes":{"siding":{"stringValue":"envelope"},"siding-hops":{"stringValue":"%d"}}}]}`, hops))
		require.NoError(t, err)
		_, _, err = NextHop(&records[0], time.Now())
		return err
	}
	require.NoError(t, next(14*24*4))
	require.ErrorContains(t, next(maxHops), "round the timer")
}
