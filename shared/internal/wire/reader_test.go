package wire_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/wire"
)

// walk returns the next value as encoding/json would, with UseNumber.
func walk(r *wire.Reader) any {
	switch r.Kind() {
	case '{':
		object := map[string]any{}
		r.Object(func(name wire.Name) { object[string(name)] = walk(r) })
		return object
	case '[':
		array := []any{}
		r.Array(func() { array = append(array, walk(r)) })
		return array
	case '"':
		text, _ := r.Value().Text()
		return text
	case '0':
		return json.Number(r.Value())
	default:
		return map[string]any{"true": true, "false": false}[string(r.Value())]
	}
}

// A Reader accepts the documents that encoding/json does, reads the same values, and changes no byte.
func FuzzReader(f *testing.F) {
	for _, seed := range []string{
		``, `{} x`, `{}{}`, `{"a":}`, `{"a"}`, `{1:2}`, `[1,]`, `[1}`, `[`, `{"a":"`, `"\x"`, "\"\n\"", `01`,
		` { "a" : [ 1.5 , null , true ] , "\u0061\/" : { } , "a" : "\ud800 \ud83d\ude00" } `, "{\"\xff\xfe\":\"\xc3\"}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		before := bytes.Clone(text)
		var got, want any
		var captured string
		err := wire.Read(text, func(r *wire.Reader) { captured = r.Compact(r.Capture(func() { got = walk(r) })) })
		require.Equal(t, before, text)
		require.Equal(t, json.Valid(text), err == nil)
		if err != nil {
			return
		}
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		require.NoError(t, decoder.Decode(&want))
		require.Equal(t, want, got)
		var compact bytes.Buffer
		require.NoError(t, json.Compact(&compact, text))
		require.Equal(t, compact.String(), captured)
	})
}

func TestAByteListOwesNothingToTheOneBefore(t *testing.T) {
	var got []any
	require.NoError(t, wire.Read([]byte(`[[-23,233,7],[null],[256],[1,2,"x"],[1.5],"a",[null,null,null],[]]`), func(r *wire.Reader) {
		r.Array(func() {
			if text, ok := r.ByteList(); ok {
				got = append(got, text)
			} else {
				got = append(got, nil)
			}
		})
	}))
	require.Equal(t, []any{"\xe9\xe9\a", "\x00", nil, nil, nil, nil, "\x00\x00\x00", ""}, got)
}
