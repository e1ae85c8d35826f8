package consumertest_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumer/secrets"
	"github.com/siding-dlq/siding/shared/consumertest"
)

func TestAHandlerGetsItsSecretsLocalValue(t *testing.T) {
	var seen string
	got := consumertest.New(t, func(ctx context.Context, _ consumer.Message[order]) (err error) {
		seen, err = secrets.Get(ctx, "token")
		return err
	}, consumertest.WithSettings("secrets: {token: {parameter: /shop/token, local: test-token}}")).Run(consumertest.Message{Body: "{}"})
	assert.True(t, got[0].Handled)
	assert.Equal(t, "test-token", seen)
}
