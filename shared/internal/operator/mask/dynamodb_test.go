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

func TestARawPathMasksAnAttributeWithADotInItsName(t *testing.T) {
	const record = `{"eventSource":"aws:dynamodb","dynamodb":{"Keys":{"user.email":{"S":"ada@example.com"}}}}`
	l, _ := Letter(letterWith(record, ""), settings.Mask{Fields: []string{"dynamodb.Keys.user.email.S"}})
	assert.NotContains(t, l.Message.Body, "ada")
}

func TestARawRecordIsMaskedAsItsPayloadIs(t *testing.T) {
	const record = `{"eventSource":"aws:dynamodb","other":"731","dynamodb":{"SizeBytes":9,"other":"731","Keys":{"id":{"N":"7"}},` +
		`"NewImage":{"card":{"M":{"cvv":{"N":"731"},"brand":{"S":"visa"}}},"cards":{"L":[{"M":{"cvv":{"N":"731"}}}]}}}}`
	for fields, want := range map[string]string{
		"card.cvv cards.cvv": `"Keys":{"id":{"N":"7"}},"NewImage":{"card":{"M":{"cvv":X,"brand":{"S":"visa"}}},"cards":X}`,
		"card new.cards id":  `"Keys":{"id":X},"NewImage":{"card":X,"cards":X}`,
		"new":                `"Keys":X,"NewImage":X`,
	} {
		want = `{"eventSource":"aws:dynamodb","other":X,"dynamodb":{"SizeBytes":9,` + want + `}}`
		got := Wrappers(letterWith(record, ""), settings.Mask{Fields: strings.Fields(fields)})
		assert.JSONEq(t, strings.ReplaceAll(want, "X", `"`+redact.Mark+`"`), got[0], fields)
	}
	whole := Wrappers(letterWith(record, ""), settings.Mask{Fields: []string{"dynamodb"}})
	assert.JSONEq(t, `{"eventSource":"aws:dynamodb","other":"[masked]","dynamodb":"[masked]"}`, whole[0])
}
