package protobody

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/sourcecontextpb"

	"github.com/siding-dlq/siding/shared/message"
)

const (
	typeName = "google.protobuf.SourceContext"
	// wire has "a.go" as its first field, file_name.
	wire = "\x0a\x04a.go"
)

func descriptorSet(t testing.TB) []byte {
	file := protodesc.ToFileDescriptorProto(sourcecontextpb.File_google_protobuf_source_context_proto)
	set, err := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{file}})
	require.NoError(t, err)
	return set
}

func TestBodiesDecodeWithOrWithoutFraming(t *testing.T) {
	types, err := Load(descriptorSet(t), []string{"orders=" + typeName})
	require.NoError(t, err)
	for _, m := range []message.Message{
		{Body: wire}, {Body: "\x00\x00\x00\x00\x07\x00" + wire}, {Body: "\x00\x00\x00\x00\x07\x04\x02\x00" + wire},
		{Body: base64.StdEncoding.EncodeToString([]byte(wire)), Origin: message.Origin{Source: message.SQS}},
	} {
		d, err := types.Decode("orders", m)
		require.NoError(t, err, "%q", m.Body)
		assert.Equal(t, &Decoded{Type: typeName, JSON: []byte("{\n  \"file_name\": \"a.go\"\n}")}, d)
	}

	d, err := types.Decode("orders", message.Message{Body: wire + "\x10\x01"})
	require.NoError(t, err)
	assert.True(t, d.Partial)
	d, err = types.Decode("refunds", message.Message{Body: wire})
	require.NoError(t, err)
	assert.Nil(t, d)
	for _, body := range []string{"\x00\x00", "\x00\x00\x00\x00\x07\x7e", wire[:3], `{"a":1}`} {
		_, err := types.Decode("orders", message.Message{Body: body})
		assert.ErrorContains(t, err, "cannot be read as "+typeName, "%q", body)
	}
}

func TestWrongChoicesAreExplained(t *testing.T) {
	_, err := Load([]byte(`syntax = "proto3";`), []string{typeName})
	require.ErrorContains(t, err, "--descriptor_set_out")
	_, err = Load(descriptorSet(t), []string{"SourceContext"})
	require.ErrorContains(t, err, "full name")
	_, err = Load(descriptorSet(t), []string{typeName, typeName})
	require.ErrorContains(t, err, "CONSUMER=NAME")
}
