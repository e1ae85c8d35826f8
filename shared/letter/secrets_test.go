package letter_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/letter"
)

func TestAFailureHoldsNoSecretWhereverItIsCut(t *testing.T) {
	const card = "4242424242424242"
	for offset := range len(card) + 1 {
		text := strings.Repeat("x", offset) + strings.Repeat(" "+card, 1000)
		f := letter.NewFailure(text, "", text)
		assert.NotContains(t, f.Error+f.Stack+f.ToCause()+f.Brief().Error+f.WithCause(text).Cause, "4242")
	}
}

func TestAnIDThatLooksLikeACardKeepsItsCause(t *testing.T) {
	assert.Equal(t, letter.CauseOf("order 4242424242424241 is late"), letter.NewFailure("order 4242424242424242 is late", "", "").ToCause())
}
