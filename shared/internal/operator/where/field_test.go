package where

import (
	"maps"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const oddBody = `{"a":{"b-c":[{"in":null},2]},"名":"值\n\u2028\"\\","detail-type":true,"not":-1.5e30,"n":123456789012345678901234567890,"":0}`

func TestScalarsOfABodyAndItsWrapper(t *testing.T) {
	body := ParseBody(`{"type":"refund","items":[{"sku":7},{"sku":8}]}`, `{"type":"outer","source":"shop","data":{"type":"refund"}}`)
	assert.Equal(t, map[string]string{"type": `"refund"`, "items[0].sku": "7", "source": `"shop"`}, maps.Collect(body.Scalars()))
}

func TestPaths(t *testing.T) {
	for text, want := range map[string]string{
		"名": `"值\n\u2028\"\\"`, "detail-type": "true", `a["b-c"][1]`: "2", "a.b-c": `[{"in":null},2]`, "n": "123456789012345678901234567890", "a.x.y": "",
	} {
		path, err := ParsePath(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, ParseBody(oddBody).Get(path), text)
	}
	for _, text := range []string{"", "a..b", "a == 1", "a[", "a[b]", "a[0] + 1"} {
		_, err := ParsePath(text)
		assert.ErrorContains(t, err, "is not a field", text)
	}
}

// Each field that Scalars finds can be selected with Equals, and read again by its path.
func FuzzScalars(f *testing.F) {
	for _, seed := range []string{oddBody, `[{"a":1}]`, `"text"`, `{"body":"x","a b":1}`, `{"a":-123456789012345678901234567890,"\u0000":"\ud83d\ude00\u007f"}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return
		}
		body := ParseBody(text)
		for name, value := range body.Scalars() {
			condition, err := Compile(Equals(name, value))
			require.NoError(t, err)
			matches, _ := condition.Matches(text)
			assert.True(t, matches, Equals(name, value))
			path, err := ParsePath(name)
			require.NoError(t, err)
			assert.Equal(t, value, body.Get(path), name)
		}
	})
}
