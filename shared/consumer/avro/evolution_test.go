package avro_test

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer/avro"
	"github.com/siding-dlq/siding/shared/internal/engine"
)

const (
	framed = "\x00\x00\x00\x00\x01"
	millis = `{"type":"long","logicalType":"timestamp-millis"}`
	micros = `{"type":"long","logicalType":"timestamp-micros"}`
)

func decimal(precision, scale int) string {
	return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, precision, scale)
}

// recordOf returns a record with one field, v. More of the field's attributes may follow its type.
func recordOf(fieldType string) string {
	return `{"type":"record","name":"R","fields":[{"name":"v","type":` + fieldType + `}]}`
}

// read decodes data from a registry that has the writer's schema. Any error must make a letter.
func read(t *testing.T, writer, reader, data string, body any) error {
	t.Helper()
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]string{"schema": writer})
	}))
	defer registry.Close()
	decode, err := avro.FromRegistry(registry.URL, reader)
	require.NoError(t, err)
	err = decode(t.Context(), framed+data, body)
	require.Nil(t, engine.DecidingError(err))
	return err
}

type holder[T any] struct {
	V T `avro:"v"`
}

func readField[T any](t *testing.T, written, readAs, data string) T {
	t.Helper()
	var body holder[T]
	require.NoError(t, read(t, recordOf(written), recordOf(readAs), data, &body))
	return body.V
}

func TestAmountsAreExact(t *testing.T) {
	nullable := `["null",` + decimal(10, 2) + `]`
	assert.Equal(t, "12.50", readField[*big.Rat](t, nullable, nullable, "\x02\x04\x04\xe2").FloatString(2))
	assert.Equal(t, "12.50", readField[*big.Rat](t, decimal(12, 2), nullable, "\x04\x04\xe2").FloatString(2))
}

func TestAValueThatWouldChangeItsMeaningIsALetter(t *testing.T) {
	inRecords := func(time string) string {
		return `["null",{"type":"map","values":{"type":"record","name":"In","fields":[{"name":"at","type":` + time + `}]}}]`
	}
	for _, c := range []struct{ written, readAs, want string }{
		{decimal(10, 4), decimal(10, 2), "field v: it was written as decimal with scale 4, and would be read as decimal with scale 2"},
		{`"string"`, decimal(10, 2), "written as string"},
		{millis, micros, "written as timestamp-millis, and would be read as timestamp-micros"},
		{millis, `["null",` + micros + `]`, "timestamp-micros"},
		{`"long","logicalType":"timestamp-millis"`, micros, "timestamp-micros"},
		{`{"type":"int","logicalType":"date"}`, `["null",` + millis + `]`, "written as date"},
		{inRecords(millis), inRecords(micros), "field v: field at:"},
	} {
		assert.ErrorContains(t, read(t, recordOf(c.written), recordOf(c.readAs), "\x06\x01\xe8\x48", new(holder[any])), c.want)
	}
}

func TestOneRecordOfAUnionDoesNotPassForAnother(t *testing.T) {
	const events = `[{"type":"record","name":"Placed","fields":[{"name":"v","type":"int"}]},
		{"type":"record","name":"Cancelled","fields":[{"name":"v","type":"int"}]}]`
	const cancelled = "\x02\x06"
	assert.ErrorContains(t, read(t, events, events, cancelled, new(holder[int])), "a union of several records")
	assert.ErrorContains(t, read(t, recordOf(events), recordOf(events), cancelled, new(holder[*holder[int]])), "a union of several records")
	assert.Equal(t, either{map[string]any{"Cancelled": map[string]any{"v": 3}}}, same[either](t, events, cancelled))
}

func TestAFieldCanBeMadeOptional(t *testing.T) {
	assert.Equal(t, new("a"), readField[*string](t, `"string"`, `["null","string"]`, "\x02a"))
	assert.Equal(t, new(int64(3)), readField[*int64](t, `"int"`, `["null","long"]`, "\x06"))
}

func TestAWritersDefaultsAreIgnored(t *testing.T) {
	assert.Equal(t, new("a"), readField[*string](t, `["null","string"],"default":"x"`, `["null","string"]`, "\x02\x02a"))
	assert.Equal(t, "a", readField[string](t, `"string","default":null`, `"string"`, "\x02a"))
}

func TestAHugeArrayInASkippedFieldIsRefused(t *testing.T) {
	huge := string(binary.AppendVarint(nil, 1<<62)) + "\x00\x00\x00\x00"
	require.Len(t, huge, 14)
	for _, items := range []string{`"null"`, `"long"`, `{"type":"record","name":"Empty","fields":[]}`} {
		writer := recordOf(`{"type":"array","items":` + items + `}`)
		assert.Error(t, read(t, writer, `{"type":"record","name":"R","fields":[]}`, huge, new(struct{})), "not in the reader's schema")
		assert.Error(t, read(t, writer, writer, huge, new(struct{})), "not in the struct")
	}
}

func TestNestedArraysOfNothingAreRefused(t *testing.T) {
	arrays := func(outer, inner int) string {
		array := func(count int, items string) string {
			return string(binary.AppendVarint(nil, int64(count))) + items + "\x00"
		}
		return array(outer, strings.Repeat(array(inner, ""), outer))
	}
	for _, items := range []string{`"null"`, `{"type":"record","name":"Empty","fields":[]}`, `{"type":"fixed","name":"None","size":0}`} {
		schema := recordOf(`{"type":"array","items":{"type":"array","items":` + items + `}}`)
		decode, err := avro.FromSchema(schema)
		require.NoError(t, err)
		assert.ErrorContains(t, decode(t.Context(), arrays(200, 4096), new(any)), "more items than bytes")
		assert.ErrorContains(t, read(t, schema, schema, arrays(200, 4096), new(struct{})), "more items than bytes")
		var small holder[[][]any]
		require.NoError(t, decode(t.Context(), arrays(2, 3), &small))
		assert.Len(t, small.V[1], 3)
	}
}

func TestOnlyDataThatUsesAnUnknownBranchOrSymbolIsALetter(t *testing.T) {
	const written, known = `{"type":"enum","name":"E","symbols":["NEW","A","B"]}`, `{"type":"enum","name":"E","symbols":["B","A"]}`
	assert.Equal(t, "a", readField[string](t, `["null","string"]`, `"string"`, "\x02\x02a"))
	assert.Equal(t, "B", readField[string](t, written, known, "\x04"))
	// The enum is defined in a branch that the reader lacks, and the array's one block gives its size.
	const wide = `{"type":"array","items":[{"type":"record","name":"New","fields":[{"name":"e","type":` + written + `}]},"null","E"]}`
	const narrow = `{"type":"array","items":["null",` + known + `]}`
	assert.Equal(t, []*string{nil, new("A")}, readField[[]*string](t, wide, narrow, "\x03\x06\x02\x04\x02\x00"))
	for data, want := range map[string]string{
		"\x02\x00\x02\x00": "union branch New", "\x02\x04\x00\x00": "symbol of E", "\x02\x06": "damaged", "\x02\x04": "ends early", "\x00\x00": "left over",
	} {
		assert.ErrorContains(t, read(t, recordOf(wide), recordOf(narrow), data, new(any)), want)
	}
}

func TestASkippedFieldMayUseAnUnknownBranchOrSymbol(t *testing.T) {
	skippedThenRead := func(name, definition string) string {
		return `{"type":"record","name":"R","fields":[{"name":"skipped","type":` + definition + `},{"name":"v","type":"` + name + `"}]}`
	}
	enums, knownEnum := skippedThenRead("E", `{"type":"enum","name":"E","symbols":["NEW","A"]}`), `{"type":"enum","name":"E","symbols":["A"]}`
	var symbol holder[string]
	require.NoError(t, read(t, enums, recordOf(knownEnum), "\x00\x02", &symbol))
	assert.Equal(t, "A", symbol.V)
	assert.ErrorContains(t, read(t, enums, recordOf(knownEnum), "\x02\x00", &symbol), "symbol of E")

	in := func(fieldType string) string { return strings.Replace(recordOf(fieldType), `"R"`, `"In"`, 1) }
	unions := skippedThenRead("In", in(`["string","int"]`))
	var branch holder[holder[int]]
	require.NoError(t, read(t, unions, recordOf(in(`"int"`)), "\x00\x02a\x02\x06", &branch))
	assert.Equal(t, 3, branch.V.V)
	assert.ErrorContains(t, read(t, unions, recordOf(in(`"int"`)), "\x02\x06\x00\x02a", &branch), "union branch string")

	// Items whose fields are all skipped do not count as zero-byte items.
	const count = 5000
	items := "\x02" + string(binary.AppendVarint(nil, count)) + strings.Repeat("\x06", count) + "\x00"
	written, readAs := `["null",{"type":"array","items":`+in(`"int"`)+`}]`, `{"type":"array","items":{"type":"record","name":"In","fields":[]}}`
	assert.Len(t, readField[[]struct{}](t, written, readAs, items), count)
}

func TestATypeMayBeUsedBeforeItIsDefined(t *testing.T) {
	const schema = `{"type":"record","name":"R","fields":[{"name":"v","type":["null","E"]},{"name":"e","type":{"type":"enum","name":"E","symbols":["A"]}}]}`
	var body holder[*string]
	require.NoError(t, read(t, schema, schema, "\x02\x00\x00", &body))
	assert.Equal(t, new("A"), body.V)
}

func TestAWritersInvalidDecimalIsItsUnderlyingType(t *testing.T) {
	for _, invalid := range []string{
		decimal(0, 0), decimal(2, 4), decimal(2, -1), `{"type":"bytes","logicalType":"decimal","scale":"x"}`, `"bytes","logicalType":"decimal","scale":4`,
	} {
		assert.Equal(t, []byte{7}, readField[[]byte](t, invalid, `"bytes"`, "\x02\x07"), invalid)
		assert.ErrorContains(t, read(t, recordOf(invalid), recordOf(decimal(9, 2)), "\x02\x07", new(any)), "scale 2", "the amount would change")
	}
	const fixed = `{"type":"fixed","name":"F","size":1`
	assert.Equal(t, [1]byte{7}, readField[[1]byte](t, fixed+`,"logicalType":"decimal","precision":9}`, fixed+"}", "\x07"))
	assert.Equal(t, int64(3), readField[int64](t, `{"type":"int","logicalType":"decimal"}`, `"long"`, "\x06"))
	assert.Equal(t, "0.07", readField[*big.Rat](t, decimal(1, 2), decimal(9, 2), "\x02\x07").FloatString(2))
}

func TestTopLevelBytesHaveTheirLength(t *testing.T) {
	var body []byte
	require.NoError(t, read(t, `"bytes"`, `"bytes"`, "\x06abc", &body))
	assert.Equal(t, "abc", string(body))
}

func TestTwoSchemasForOneTypeStayApart(t *testing.T) {
	const empty = `{"type":"record","name":"R","fields":[]}`
	for range 2 {
		for want, schema := range map[int64]string{1500: millis, 1: micros} {
			assert.Equal(t, want, readField[time.Time](t, schema, schema, "\xb8\x17").UnixMilli())
		}
		for _, want := range []string{"a", "b"} {
			var body holder[string]
			require.NoError(t, read(t, empty, recordOf(`"string","default":"`+want+`"`), "", &body))
			assert.Equal(t, want, body.V)
		}
	}
}

type either struct{ got any }

func (e *either) FromAny(value any) error {
	e.got = value
	return nil
}

func TestTheGoTypesThatAFieldMayHave(t *testing.T) {
	type instant time.Time
	type amount big.Rat
	type period struct{ Months, Days, Milliseconds uint32 }
	const simple, withRecord = `["null","int","string"]`, `["int",{"type":"record","name":"a.In","fields":[{"name":"n","type":["null","int"]}]}]`
	is := func(want, got any) { t.Helper(); assert.Equal(t, want, got) }

	is(3, same[any](t, simple, "\x02\x06"))
	is(map[string]any{"int": 3}, same[map[string]any](t, simple, "\x02\x06"))
	is(map[string]any{"a.In": map[string]any{"n": 3}}, same[any](t, withRecord, "\x02\x02\x06"))
	is(&either{"a"}, same[*either](t, simple, "\x04\x02a"))
	is((*either)(nil), same[*either](t, simple, "\x00"))
	is([]string{"a"}, same[[]string](t, `["null",{"type":"array","items":"string"}]`, "\x02\x02\x02a\x00"))
	is(int64(1500), time.Time(same[instant](t, millis, "\xb8\x17")).UnixMilli())
	is(int64(1500), same[int64](t, millis, "\xb8\x17"))
	is("25/2", (*big.Rat)(same[*amount](t, decimal(10, 2), "\x04\x04\xe2")).String())
	is(period{1, 2, 3}, same[period](t, `{"type":"fixed","name":"D","size":12,"logicalType":"duration"}`, "\x01\x00\x00\x00\x02\x00\x00\x00\x03\x00\x00\x00"))
	is(uint64(258), same[uint64](t, `{"type":"fixed","name":"F","size":8}`, "\x00\x00\x00\x00\x00\x00\x01\x02"))
	is(netip.IPv6Loopback(), same[netip.Addr](t, `"string"`, "\x06::1"))
	is(map[netip.Addr]int8{netip.IPv6Loopback(): 3}, same[map[netip.Addr]int8](t, `{"type":"map","values":"int"}`, "\x02\x06::1\x06\x00"))
	assert.Error(t, read(t, recordOf(`"int"`), recordOf(`"int"`), "\x80\x04", new(holder[uint8])), "256 does not fit")
}

func same[T any](t *testing.T, fieldType, data string) T {
	t.Helper()
	return readField[T](t, fieldType, fieldType, data)
}

func TestHowAStructsFieldsAreFound(t *testing.T) {
	type Base struct {
		V int `avro:"v,omitempty"`
	}
	var embedded struct{ *Base }
	var tagged struct {
		Base `avro:"base"`
	}
	var byAlias struct{ Old int }
	schema := recordOf(`"int","aliases":["Old"]`)
	for _, body := range []any{&embedded, &tagged, &byAlias} {
		require.NoError(t, read(t, schema, "\ufeff"+schema+"\r\n", "\x06", body))
	}
	assert.Equal(t, []int{3, 3, 3}, []int{embedded.V, tagged.V, byAlias.Old})
}

func FuzzDecodeIntoAnyMatchesAStruct(f *testing.F) {
	decode, err := avro.FromSchema(recordOf(`["null",{"type":"array","items":{"type":"map","values":["R","string",{"type":"array","items":"null"},` + decimal(9, 2) + `]}}]`))
	require.NoError(f, err)
	f.Add("\x02\x02\x02\x02k\x00\x00\x00\x00")
	f.Add("\x02\x02\x02\x02k\x06\x02\x07\x00\x00")
	f.Fuzz(func(t *testing.T, data string) {
		anyErr, structErr := decode(context.Background(), data, new(any)), decode(context.Background(), data, new(holder[[]map[string]any]))
		require.Equal(t, anyErr, structErr)
	})
}
