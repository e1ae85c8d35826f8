package mask

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/internal/redact"
	"github.com/siding-dlq/siding/shared/settings"
)

func TestAFieldIsMaskedInEveryItemOfAChange(t *testing.T) {
	const record = `{"eventName":"MODIFY","eventSource":"aws:dynamodb","dynamodb":{"Keys":{"email":{"S":"ada@example.com"}},` +
		`"OldImage":{"email":{"S":"ada@example.com"},"card":{"M":{"cvv":{"N":"731"}}}},"NewImage":{"email":{"S":"ada@example.com"},"n":{"N":"1"}}}}`
	for _, fields := range [][]string{{"email", "card.cvv"}, {"new.email", "new.card.cvv"}, {"dynamodb.NewImage.email.S", "*.card.cvv"}} {
		l := letterWith(record, "no account for ada@example.com")
		l.Message.Key = "ada@example.com"
		l, _ = Letter(l, settings.Mask{Fields: fields})
		assert.JSONEq(t, strings.ReplaceAll(`{"kind":"MODIFY","expired":false,"keys":{"email":X},"old":{"email":X,"card":{"cvv":X}},"new":{"email":X,"n":1}}`,
			"X", `"`+redact.Mark+`"`), l.Message.Body)
		assert.NotContains(t, l.Error+l.Message.Key, "ada")
	}
	for _, field := range []string{"dynamodb.OldImage.card.M.cvv.N", "dynamodb.*.card.*.cvv", "OldImage.card"} {
		l, _ := Letter(letterWith(record, "bad cvv 731"), settings.Mask{Fields: []string{field}})
		assert.NotContains(t, l.Message.Body+l.Error, "731", field)
	}
}
