package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

func TestAMaskThatWouldHideNothingIsRefused(t *testing.T) {
	parse := func(mask string) (*plan.Plan, error) {
		return plan.Parse("dev", "dev.yaml", []byte("consumers: {a: {handler: ./a, mask: "+mask+"}}"))
	}
	p, err := parse(`{fields: [card.number, "items[].price", "*.iban"], attributes: [email]}`)
	require.NoError(t, err)
	assert.Equal(t, settings.Mask{Fields: []string{"card.number", "items.price", "*.iban"}, Attributes: []string{"email"}}, p.Consumers[0].Mask)
	for _, path := range []string{"$.card", "items[0].price", "a..b", "a.", "card*", "**.iban"} {
		_, err := parse(`{fields: ["` + path + `"]}`)
		assert.ErrorContains(t, err, "dotted path", path)
	}
}
