// Package protobuf decodes Protocol Buffers messages for a handler of a generated type.
//
//	consumer.Start(func(ctx context.Context, m consumer.Message[*pb.Order]) error {
//		return ship(ctx, m.Body)
//	}, consumer.WithDecoder(protobuf.Decode))
//
// On SQS, which carries only text, use consumer.Base64(protobuf.Decode).
package protobuf

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"

	"google.golang.org/protobuf/proto"
)

// Decode is a consumer.Decoder for Protobuf's binary format, with or without Confluent's framing.
// It needs no schema registry: the handler's type says how to read the message.
func Decode(_ context.Context, raw string, body any) error {
	target, ok := newMessage(body)
	if !ok {
		return fmt.Errorf("the handler must take a pointer to a generated Protobuf type, not %v", reflect.TypeOf(body).Elem())
	}
	data := []byte(raw)
	if len(data) > 0 && data[0] == 0 { // no bare message starts so, as no field has the number 0
		if data, ok = withoutFraming(data); !ok {
			return errors.New("the body starts like Confluent's framing, but has no valid schema id and message indexes")
		}
	}
	return proto.Unmarshal(data, target)
}

// newMessage points body, a **T, at a new T and returns it.
func newMessage(body any) (proto.Message, bool) {
	pointer := reflect.ValueOf(body).Elem()
	if pointer.Kind() != reflect.Pointer {
		return nil, false
	}
	pointer.Set(reflect.New(pointer.Type().Elem()))
	return reflect.TypeAssert[proto.Message](pointer)
}

// withoutFraming removes a zero byte, a four-byte schema id, and a count followed by that many
// message indexes. The indexes locate the type in the producer's .proto file. They are not
// compared with the handler's type, because the consumer's copy of the file may differ in order.
func withoutFraming(data []byte) (message []byte, ok bool) {
	const headerBytes = 5
	if len(data) < headerBytes {
		return nil, false
	}
	data = data[headerBytes:]
	next := func() (int64, bool) {
		value, size := binary.Varint(data)
		data = data[max(size, 0):]
		return value, size > 0 && value >= 0
	}
	count, ok := next()
	for ; ok && count > 0; count-- {
		_, ok = next()
	}
	return data, ok
}
