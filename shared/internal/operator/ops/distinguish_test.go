package ops_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

func TestDistinguishKeepsWhatTellsCausesApart(t *testing.T) {
	filler := strings.Repeat("and then the café said ", 5)
	causes := []string{"short", strings.Repeat("é", 90)}
	for _, step := range []string{"charge", "refund"} {
		for _, status := range []string{"503", "401"} {
			causes = append(causes, "order *: "+filler+step+" "+filler+"status "+status)
		}
	}
	got := ops.Distinguish(causes, 40)
	assert.Equal(t, "short", got[0])
	assert.Regexp(t, `^é+…$`, got[1])
	for i, want := range []string{"charge …503", "charge …401", "refund …503", "refund …401"} {
		assert.Regexp(t, `^order \*: .*`+want+`$`, got[i+2])
	}
	for width := range 60 {
		for _, text := range ops.Distinguish(causes, width) {
			assert.LessOrEqual(t, utf8.RuneCountInString(text), width)
		}
	}
}

func TestDistinguishCountsColumnsAndKeepsCharactersWhole(t *testing.T) {
	for character, columns := range map[string]int{"错": 2, "e\u0301": 1, "e\u0301\u0302\u0303\u0304\u0305": 1, "👩\u200d💻": 2} {
		got := ops.Distinguish([]string{strings.Repeat(character, 100)}, 40)[0]
		assert.Regexp(t, "^("+character+")+…$", got)
		assert.Less(t, strings.Count(got, character)*columns, 40)
	}
}
