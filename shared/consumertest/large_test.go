//go:build !race

package consumertest_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
)

func TestAKafkaRecordThatIsTooLargeIsALetter(t *testing.T) {
	c := consumertest.New(t, func(context.Context, consumer.Message[[]byte]) error { return nil },
		consumertest.FromStage("../../infra/stages/local.yaml", "drill-kafka"))
	got := c.Run(consumertest.Message{Body: strings.Repeat("x", 5<<20)})[0]
	if assert.NotNil(t, got.Letter) {
		assert.Contains(t, got.Letter.Error, "too large")
	}
}
