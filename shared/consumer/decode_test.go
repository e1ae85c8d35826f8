package consumer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/payload"
)

type inner struct {
	SKU   string  `json:"sku"`
	Price float32 `json:"price"`
}

type Embedded struct{ Promoted, Shadowed string }

// kitchenSink has a field for each way in which encoding/json treats a type.
type kitchenSink struct {
	Embedded
	Shadowed int
	Text     string               `json:"text"`
	Small    int8                 `json:"small"`
	Big      uint64               `json:"big"`
	Signed   int64                `json:"signed"`
	Float    float64              `json:"float"`
	Flag     bool                 `json:"flag"`
	ByAddr   map[netip.Addr]uint8 `json:"by_addr,omitempty"`
	Dash     string               `json:"-,"` //nolint:staticcheck // the odd tag is the case
	Items    []inner              `json:"items"`
	Pair     [2]int               `json:"pair"`
	Pointer  *inner               `json:"pointer"`
	Labels   map[string]string    `json:"labels"`
	ByNumber map[int]*inner       `json:"by_number"`
	Any      any                  `json:"any"`
	Raw      json.RawMessage      `json:"raw"`
	Number   json.Number          `json:"number"`
	Time     time.Time            `json:"time"`
	Addr     netip.Addr           `json:"addr"`
	Kelvin   string               `json:"kiosk"`
	Skipped  string               `json:"-"`
	Next     *kitchenSink         `json:"next"`
}

type quotedFields struct {
	Quoted int64   `json:"quoted,string"`
	QFloat float64 `json:"qfloat,string"`
	QText  string  `json:"qtext,string"`
	QFlag  *bool   `json:"qflag,string"`
}

func TestFuzzingCoversTheFastDecoder(t *testing.T) {
	require.True(t, decodesAlike(reflect.TypeFor[kitchenSink](), map[reflect.Type]bool{}))
}

// Mutation seldom lands an awkward value on the right field, so try each on each.
func TestEveryAwkwardValueInEveryField(t *testing.T) {
	values := strings.Fields(`null true 0 -0 -1 1.0 1e2 1E400 1e-400 128 256 3.4028236e38 0.1 9007199254740993
		-9223372036854775809 18446744073709551616 "" "1" "+1" "1e2" "null" "QQ" "QQ==" "QR==" "::1" "\ud800" "\udc00\ud800x" "\u0000"
		"2026-12-31T00:00:00Z" "2026-12-31T24:00:00Z" "2026-12-31T00:00:00+24:00" [] [null] [1] [1,2,3] [256] ["a"] [[]] [{"SKU":"a"}]
		{} {"":null} {"1":{"sku":"a"},"01":{"price":1}} {"::1":1} {"a":"1","a":"2"} {"price":3.4028236e38} {"1e1":null}`)
	values = append(values, "\"\xff\xc3\"", "{\"\xff\":\"x\"}")
	for _, field := range reflect.VisibleFields(reflect.TypeFor[kitchenSink]()) {
		name, _, _ := strings.Cut(cmp.Or(field.Tag.Get("json"), field.Name), ",")
		for i, value := range values {
			sameAsEncodingJSON[kitchenSink](t, fmt.Appendf(nil, `{%q:%s}`, name, value))
			// A repeated key decodes into what is already there.
			for _, again := range []string{"null", "[]", values[max(i-1, 0)]} {
				sameAsEncodingJSON[kitchenSink](t, fmt.Appendf(nil, `{%q:%s,%q:%s}`, name, value, strings.ToUpper(name), again))
			}
		}
	}
}

func FuzzDecodeMatchesEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{"text":"a\u00e9\ud83d\ude00\ud800","small":-128,"big":18446744073709551615,"signed":-0,"float":1e308,"flag":true}`,
		`{"quoted":"12","qfloat":"1.5","qtext":"\"x\"","qflag":"true","bytes":"AAH+\n/w==","pair":[1,2,3]}`,
		`{"items":[{"sku":"a","price":1.5},null],"items":[{"price":2}],"pointer":{"sku":"a"},"pointer":{"price":1}}`,
		`{"labels":{"a":"b","a":null},"by_number":{"-1":{"sku":"x"},"+2":null},"any":[1,{"a":null},"\u0000"],"raw": [1, 2] }`,
		`{"number":1e400,"time":"2026-12-31T00:00:00+01:00","addr":"::1","Promoted":"p","SHADOWED":1,"\u212aio\u017fk":"folded"}`,
		`{"next":{"next":null,"unknown":[{"a":"\\"}]},"-":"x","Skipped":"x"}`,
		`{"quoted":"+1"}`, `{"quoted":"01"}`, `{"quoted":"null"}`, `{"qfloat":"0x1p2"}`, `{"qfloat":"Inf"}`, `{"qfloat":"-Inf"}`,
		`{"by_addr":{"::1":255}}`, `{"number":"12"}`, `{"time":"2026-12-31T00:00:00\u005a"}`, `{"time":"2026-12-31T0:00:00,5Z"}`, `{"bytes":"QQ==","bytes":null}`,
		`{"small":128}`, `{"big":1.0}`, `{"text":1}`, `{} x`, "{}\x00", "\ufeff{}", `null`, ``, "\"\xff\"", `[1,]`, `01`, `-`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		sameAsEncodingJSON[kitchenSink](t, body)
		sameAsEncodingJSON[*inner](t, body)
		sameAsEncodingJSON[*quotedFields](t, body)
		sameAsEncodingJSON[struct{ Bytes []byte }](t, body)
		sameAsEncodingJSON[any](t, body)
		sameAsEncodingJSON[map[string][]int](t, body)
		sameAsEncodingJSON[string](t, body)
	})
}

func sameAsEncodingJSON[T any](t *testing.T, body []byte) {
	t.Helper()
	var want, got T
	wantErr := payload.WithText(string(body), func(text []byte) error { return json.Unmarshal(text, &want) })
	gotErr := decoderFor[T]()(string(body), &got)
	// A value must not point into a buffer that the next body will overwrite.
	_ = decoderFor[T]()(strings.Repeat("#", len(body)), new(T))
	require.Equal(t, wantErr == nil, gotErr == nil, "%T of %q: encoding/json says %v, and we say %v", want, body, wantErr, gotErr)
	if wantErr == nil {
		require.Equal(t, want, got, "%q", body)
	}
}
