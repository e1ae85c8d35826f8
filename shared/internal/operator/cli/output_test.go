package cli

import (
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/letter"
)

func TestColumnsAlignInEveryScript(t *testing.T) {
	t.Parallel()
	for cell, width := range map[string]int{"订单": 4, "カナ": 4, "ｶﾅ": 2, "e\u0301": 1, "Ω±": 2, "👍": 2, "👩\u200d💻": 2, "\x1b": 6} {
		var rows table
		rows.row("12345678", "x")
		rows.row(cell, "y")
		assert.Equal(t, "12345678  x\n"+printable(cell)+strings.Repeat(" ", 10-width)+"y\n", rows.String())
	}
}

func TestLsCutsBetweenCharacters(t *testing.T) {
	t.Parallel()
	p := plantStage(t, "widths")
	p.archive(newLetter("pay", "a", letter.Rejected, strings.Repeat("错", 200), 0))
	p.archive(newLetter("pay", "b", letter.Rejected, strings.Repeat("e\u0301", 200), 0))
	listed := p.run("ls").done(t)
	assert.Contains(t, listed, " "+strings.Repeat("错", (errorWidth-1)/2)+"…\n")
	assert.Contains(t, listed, " "+strings.Repeat("e\u0301", errorWidth-1)+"…\n")
}

func TestJoinersAreKeptAndOtherFormatCharactersEscaped(t *testing.T) {
	t.Parallel()
	for _, escape := range []func(string) string{printable, inertCell} {
		for _, text := range []string{"نامه\u200cها", "क्\u200dष", "👩\u200d💻"} {
			assert.Equal(t, text, escape(text))
		}
		assert.Equal(t, `\u061c\u200b\u200e\u200f\u202e\u2066\ufeff`, escape("\u061c\u200b\u200e\u200f\u202e\u2066\ufeff"))
	}
	assert.Equal(t, "'\u200c\u200d=1", inertCell("\u200c\u200d=1"))
}

func TestACellFitsExcelHoweverNarrowItsText(t *testing.T) {
	t.Parallel()
	for _, character := range []string{"e\u0301\u0302", "👩\u200d💻", "👍"} {
		assert.Less(t, len(utf16.Encode([]rune(inertCell(strings.Repeat(character, 20_000))))), 32_767)
	}
}
