package plan_test

import (
	"strings"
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

func TestADeadLetterHandlerKnowsWhoseMasksApply(t *testing.T) {
	p, err := plan.Parse("dev", "dev.yaml", []byte(`consumers:
  a: {handler: ./a, mask: {fields: [card]}, on_dead_letter: [b, c]}
  b: {handler: ./a, on_dead_letter: [c]}
  c: {handler: ./a, on_dead_letter: [d]}
  d: {handler: ./a}
  e: {handler: ./a, on_dead_letter: [d]}`))
	require.NoError(t, err)
	for i, want := range [][]string{nil, {"a"}, {"a"}, {"a"}, nil} {
		assert.Equal(t, want, p.Consumers[i].MasksFrom, p.Consumers[i].Name)
	}
}

func TestAMaskThatIsTooBigForTheManifestIsRefused(t *testing.T) {
	mask := "mask: {fields: [" + strings.Repeat("customer.address.street, ", 200) + "a]}"
	for _, source := range []string{"handler: ./a", `sqs: {arn: "arn:aws:sqs:eu-west-1:123456789012:dlq", dead_letters: true}`} {
		_, err := plan.Parse("dev", "dev.yaml", []byte("consumers: {a: {"+source+", "+mask+"}}"))
		assert.ErrorContains(t, err, "masked fields", source)
	}
}
