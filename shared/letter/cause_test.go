package letter_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/letter"
)

func TestCauseOf(t *testing.T) {
	for text, want := range map[string]string{
		"order 8812 not found":                                          "order * not found",
		"no row for 7c1f0a52-3b6e-4d0a-9c41-00000000000a":               "no row for *",
		"dial tcp 10.0.3.17:5432: i/o timeout after 1.5s":               "dial tcp *:5432: i/o timeout after *",
		"expired at 2026-12-31T12:00:00.5+01:00":                        "expired at *",
		`customer "alice \"a\"" can't use 'gold' and can't pay`:         "customer * can't use * and can't pay",
		"mail to ann.lee+x@example.com bounced":                         "mail to * bounced",
		"items [1 2 3] and 4, 5 are\n\tgone":                            "items [*] and * are; gone",
		"no such customer cus_NffrFeUfNVbHib in commit deadbeef":        "no such customer * in commit *",
		`cannot take "a long bo`:                                        "cannot take *",
		"field order_id is required":                                    "field order_id is required",
		"psp: status 503":                                               "psp: status 503",
		`decline code "stolen_card"`:                                    `decline code "stolen_card"`,
		`psp: {"id":"req_81","code":"stolen_card","message":"No, Ann"}`: "psp: {code: stolen_card}",
		"GET https://ann:secret@example.com/v1/users/ann?key=k: 404":    "GET https://example.com/v1/users/*: 404",
		"operation error S3: GetObject, https response error StatusCode: 404, RequestID: A1, HostID: b/c+d=, NoSuchKey: ": "S3 GetObject: NoSuchKey",
	} {
		assert.Equal(t, want, letter.CauseOf(text))
	}
}

func TestALongErrorKeepsBothEnds(t *testing.T) {
	f := letter.NewFailure("import: "+strings.Repeat("é row ", 900)+": disk full", "", "")
	assert.LessOrEqual(t, len(f.Error), 4096)
	assert.Regexp(t, `^import: é row .*cut from 6319 bytes.* row : disk full$`, f.Error)
	assert.Regexp(t, `^import: .*disk full$`, f.Brief().Error)
	assert.Equal(t, "import … disk full", f.ToCause())
}

func TestTheMiddleOfALongCauseCounts(t *testing.T) {
	filler := strings.Repeat("and so on ", 30)
	assert.NotEqual(t, letter.CauseOf(filler+"read "+filler), letter.CauseOf(filler+"write "+filler))
}

func FuzzCauseOf(f *testing.F) {
	for _, seed := range []string{"", `{"a":"\\`, "a://", "x '", "map[", "[::1]:80->", "(a)=(", "… [cut from ", "\xff /", "arn:aws"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		cause := letter.CauseOf(text)
		require.True(t, utf8.ValidString(cause))
		require.NotContains(t, cause, "\n")
		require.LessOrEqual(t, utf8.RuneCountInString(cause), 276)
		require.Equal(t, cause, letter.NewFailure(text, "", "").ToCause())
	})
}
