package consumertest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
)

// runThroughOutage sends 20 orders to a handler whose database is down for ten minutes.
func runThroughOutage(t *testing.T, settings string) []consumertest.Result {
	var c *consumertest.Consumer
	var back time.Time
	c = consumertest.New(t, func(context.Context, consumer.Message[order]) error {
		if c.Now().Before(back) {
			return errors.New("the database is down")
		}
		return nil
	}, consumertest.WithSettings(settings))
	back = c.Now().Add(10 * time.Minute)
	return c.Run(slices.Repeat([]consumertest.Message{{Body: `{"order_id":"o1"}`}}, 20)...)
}

func TestAnOutageIsRiddenOut(t *testing.T) {
	for _, got := range runThroughOutage(t, "") {
		assert.True(t, got.Held && got.Handled, "%+v", got)
	}
}

func TestWithNoBrakeAnOutageMakesLetters(t *testing.T) {
	for _, got := range runThroughOutage(t, "retry: {brake: 0s}") {
		assert.True(t, !got.Held && got.Letter != nil, "%+v", got)
	}
}

// panicking turns a test's failure into a panic.
type panicking struct{ testing.TB }

func (panicking) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func TestARecordThatLambdaWouldDropFailsTheTest(t *testing.T) {
	c := consumertest.New(panicking{t}, func(context.Context, consumer.Message[[]byte]) error { return nil },
		consumertest.FromStage("../../infra/stages/local.yaml", "drill-rabbit"))
	defer func() { assert.Contains(t, recover(), "Lambda would drop a message as too big") }()
	c.Run(consumertest.Message{Body: strings.Repeat("x", 5<<20)})
}
