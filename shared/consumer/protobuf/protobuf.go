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
	"fmt"
	"reflect"

	"google.golang.org/protobuf/proto"

	"github.com/siding-dlq/siding/shared/internal/framing"
)

// Decode is a consumer.Decoder for Protobuf's binary format, bare or in Confluent's or Glue's framing.
// It needs no schema registry: the handler's type says how to read the message.
func Decode(_ context.Context, raw string, body any) error {
	target, ok := newMessage(body)
	if !ok {
		return fmt.Errorf("the handler must take a pointer to a generated Protobuf type, not %v", reflect.TypeOf(body).Elem())
	}
	data, err := framing.Protobuf(raw)
	if err != nil {
		return err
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
