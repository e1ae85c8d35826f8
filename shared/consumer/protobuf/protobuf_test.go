package protobuf_test

import (
	"bytes"
	"compress/zlib"
	"context"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/siding-dlq/siding/shared/consumer/protobuf"
)

// Given consumer.WithDecoder(protobuf.Decode), Siding makes this call for each message.
func ExampleDecode() {
	sent, _ := proto.Marshal(wrapperspb.String("o-1"))
	var body *wrapperspb.StringValue
	err := protobuf.Decode(context.Background(), string(sent), &body)
	fmt.Println(body.GetValue(), err)
	// Output: o-1 <nil>
}

const header = "\x00\x00\x00\x01\x07"

func TestConfluentFramingIsRemoved(t *testing.T) {
	for _, indexes := range [][]int64{{0}, {1, 3}, {3, 0, 200, 1}} {
		for _, value := range []string{"", "o-1"} {
			framed := []byte(header)
			for _, n := range indexes {
				framed = binary.AppendVarint(framed, n)
			}
			framed, err := proto.MarshalOptions{}.MarshalAppend(framed, wrapperspb.String(value))
			require.NoError(t, err)
			var body *wrapperspb.StringValue
			require.NoError(t, protobuf.Decode(t.Context(), string(framed), &body))
			require.Equal(t, value, body.GetValue())
		}
	}
}

const glueID = "0123456789abcdef"

func deflated(data string) string {
	var out bytes.Buffer
	w, _ := zlib.NewWriterLevel(&out, zlib.BestSpeed)
	_, _ = w.Write([]byte(data))
	_ = w.Close()
	return out.String()
}

func TestGlueFramingIsRemoved(t *testing.T) {
	const message = "\x0a\x03o-1"
	for _, raw := range []string{"\x03\x00" + glueID + "\x00" + message, "\x03\x00" + glueID + "\x81\x01" + message, "\x03\x05" + glueID + deflated("\x01"+message)} {
		var body *wrapperspb.StringValue
		require.NoError(t, protobuf.Decode(t.Context(), raw, &body))
		require.Equal(t, "o-1", body.GetValue())
	}
	for raw, want := range map[string]string{
		"\x03\x00": "Glue's framing", "\x03\x01" + glueID + "\x00": "Glue's framing", "\x03\x00" + glueID: "indexes",
		"\x03\x05" + glueID + deflated(message)[:8]: "damaged", "\x03\x05" + glueID + deflated(strings.Repeat("a", 16<<20+1)): "16 MiB",
	} {
		require.ErrorContains(t, protobuf.Decode(t.Context(), raw, new(*wrapperspb.StringValue)), want)
	}
}

func TestBadInputIsRefused(t *testing.T) {
	for _, raw := range []string{"\x00", header, header + "\x01", header + "\x04\x02", header + "\xfe\xff\xff\xff\x0f", "\x0a\x09secret"} {
		err := protobuf.Decode(t.Context(), raw, new(*wrapperspb.StringValue))
		require.Error(t, err, "%q", raw)
		require.NotContains(t, err.Error(), "secret")
	}
	require.ErrorContains(t, protobuf.Decode(t.Context(), "", new(wrapperspb.StringValue)), "must take a pointer")
	require.ErrorContains(t, protobuf.Decode(t.Context(), "", new(*int)), "must take a pointer")
}

func FuzzDecodeReadsWhatTheLibraryDoes(f *testing.F) {
	f.Add("\x0a\x01a")
	f.Add(header + "\x02\x02\x0a\x01a")
	f.Add("\x03\x05" + glueID + deflated("\x00\x0a\x01a"))
	f.Fuzz(func(t *testing.T, raw string) {
		var got *wrapperspb.StringValue
		err := protobuf.Decode(t.Context(), raw, &got)
		if want := new(wrapperspb.StringValue); proto.Unmarshal([]byte(raw), want) == nil {
			require.NoError(t, err)
			require.True(t, proto.Equal(want, got))
		}
	})
}
