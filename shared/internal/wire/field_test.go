package wire_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/internal/wire"
)

func FuzzFieldAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a":{"b":1}}`, ` { "x" : [ {"a":2}, "}" ] , "\u0061" : { "c":"\\\"" , "b" : "é\\" } }`, `{"a":{"b":null}}`, `{"a":{"b":[{}]},"c":true}`,
		`{"a":[{"b":1}]}`, `{"a":"b","b":1}`, `[{"a":{"b":1}}]`, `{"a":{"b":"x`, `{"a":{"b":"x\`, `{"a"}`, `{"`, `}`, ``,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got := wire.Field(text, []string{"a", "b"})
		if wire.IsOneObject(text); !json.Valid(text) || wire.CheckUnambiguous(text) != nil {
			return
		}
		var outer, inner map[string]json.RawMessage
		if json.Unmarshal(text, &outer) != nil || json.Unmarshal(outer["a"], &inner) != nil || string(inner["b"]) == "null" {
			inner = nil
		}
		assert.Equal(t, string(inner["b"]), string(got))
	})
}
