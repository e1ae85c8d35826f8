package avro

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"math/big"
	"os/exec"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/test/testtool"
)

var (
	seed  = flag.Int("avro.seed", 1, "the seed of the random schemas")
	count = flag.Int("avro.cases", 1500, "how many random schemas to compare with fastavro")
)

type randomCase struct {
	Writer, Reader, Data string
	// Risks are the reader's changes for which a letter is right.
	Risks   []string
	Value   any
	Refused bool
}

func randomCases(t *testing.T) (cases []randomCase) {
	python := exec.CommandContext(t.Context(), testtool.Require(t, "fastavro"), "testdata/cases.py", strconv.Itoa(*seed), strconv.Itoa(*count))
	python.Stderr = t.Output()
	out, err := python.Output()
	require.NoError(t, err)
	for line := range bytes.Lines(out) {
		var c randomCase
		require.NoError(t, json.Unmarshal(line, &c))
		data, err := hex.DecodeString(c.Data)
		require.NoError(t, err)
		c.Data = string(data)
		cases = append(cases, c)
	}
	require.Len(t, cases, *count)
	return cases
}

// Each case is read into a struct and into an any, which take different paths.
func TestAgreesWithFastavro(t *testing.T) {
	var same, letters, direct int
	for _, c := range randomCases(t) {
		about := fmt.Sprintf("writer %s\nreader %s\ndata %x", c.Writer, c.Reader, c.Data)
		r, err := newReader(c.Reader)
		require.NoError(t, err, about)
		resolved, err := r.resolve([]string{c.Writer})
		if err == nil && c.Refused {
			err = r.decode(resolved, c.Data, new(any))
		}
		if err != nil {
			require.NotEmpty(t, c.Risks, "%v\n%s", err, about)
			letters++
			continue
		}
		require.False(t, c.Refused, about)
		rewritten, err := resolved.writer.rewrite([]byte(c.Data))
		require.NoError(t, err, about)
		if !resolved.needsRewrite {
			require.Equal(t, c.Data, string(rewritten), about)
		}
		typed := goType(r.root, map[*node]bool{})
		for _, target := range []reflect.Type{typed, anyType} {
			body := reflect.New(target)
			require.NoError(t, r.decode(resolved, c.Data, body.Interface()), about)
			require.Equal(t, c.Value, plain(body), "into %s\n%s", target, about)
		}
		if same++; r.root.decodesDirectly(typed, map[nodeAndType]bool{}) {
			direct++
		}
	}
	t.Logf("%d cases gave the same value, %d of them without assign, and %d gave a letter", same, direct, letters)
	require.Greater(t, direct, *count/2)
}

// goType returns the type that a user would write for n, with any for a record inside itself.
func goType(n *node, inside map[*node]bool) reflect.Type {
	switch {
	case n.kind == "record" && !inside[n]:
		inside[n] = true
		var fields []reflect.StructField
		for _, f := range n.fields {
			fields = append(fields, reflect.StructField{Name: "X" + f.names[0], Type: goType(f.node, inside), Tag: reflect.StructTag(`avro:"` + f.names[0] + `"`)})
		}
		return reflect.StructOf(fields)
	case n.kind == "array":
		return reflect.SliceOf(goType(n.inner[0], inside))
	case n.kind == "map":
		return reflect.MapOf(reflect.TypeFor[string](), goType(n.inner[0], inside))
	case n.kind == "union" && len(n.inner) == 2:
		if null := slices.IndexFunc(n.inner, func(b *node) bool { return b.kind == "null" }); null >= 0 {
			t := goType(n.inner[1-null], inside)
			if t.Kind() == reflect.Pointer || t == anyType {
				return t
			}
			return reflect.PointerTo(t)
		}
	}
	samples := map[string]any{
		"boolean": false, "int": int32(0), "long": int64(0), "float": float32(0), "double": 0.0, "string": "", "enum": "", "bytes": []byte{}, "fixed": [3]byte{},
		"decimal": new(big.Rat), "uuid": "", "date": time.Time{}, "timestamp-millis": time.Time{}, "timestamp-micros": time.Time{},
		"time-millis": time.Second, "time-micros": time.Second,
	}
	if sample, ok := samples[cmp.Or(n.logical, n.kind)]; ok {
		return reflect.TypeOf(sample)
	}
	return anyType
}

// plain returns a value in the form that cases.py gives its own, without the names of unions' branches.
func plain(v reflect.Value) any {
	if !v.IsValid() {
		return nil
	}
	switch value := v.Interface().(type) {
	case time.Time:
		return fmt.Sprint("instant ", value.UnixMicro())
	case time.Duration:
		return fmt.Sprint("duration ", value.Microseconds())
	case big.Rat:
		return "number " + value.RatString()
	case float32, float64:
		return "number " + new(big.Rat).SetFloat64(reflect.ValueOf(value).Float()).RatString()
	case int, int32, int64:
		return fmt.Sprint("number ", value)
	case []byte, [3]byte:
		return fmt.Sprintf("bytes %x", value)
	case bool, string:
		return value
	}
	object := map[string]any{}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return plain(v.Elem())
	case reflect.Slice:
		items := []any{}
		for _, item := range v.Seq2() {
			items = append(items, plain(item))
		}
		return items
	case reflect.Struct:
		for f, item := range v.Fields() {
			object[f.Name[1:]] = plain(item)
		}
	default:
		for key, item := range v.Seq2() {
			if name := key.String(); strings.Contains(name, ".") || slices.Contains(primitives, name) || name == "array" || name == "map" {
				return plain(item)
			}
			object[key.String()] = plain(item)
		}
	}
	return object
}
