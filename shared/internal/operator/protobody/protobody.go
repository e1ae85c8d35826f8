// Package protobody shows a Protobuf body as JSON, given a descriptor set that defines its type.
package protobody

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/siding-dlq/siding/shared/internal/framing"
	"github.com/siding-dlq/siding/shared/internal/payload"
	"github.com/siding-dlq/siding/shared/message"
)

// Types says which message type each consumer's bodies have. The zero value has none.
type Types struct {
	all *dynamicpb.Types
	// byConsumer maps a consumer's name to its type. The key "" holds the default type.
	byConsumer map[string]protoreflect.MessageType
}

// Load reads a serialized FileDescriptorSet. Each choice is either NAME, which sets the default type, or CONSUMER=NAME,
// which sets one consumer's type. NAME is a message type's full name.
func Load(descriptorSet []byte, choices []string) (Types, error) {
	const advice = "make one with `protoc --include_imports --descriptor_set_out=FILE` or `buf build -o FILE`"
	var set descriptorpb.FileDescriptorSet
	if proto.Unmarshal(descriptorSet, &set) != nil || len(set.GetFile()) == 0 {
		return Types{}, errors.New("the file is not a descriptor set: " + advice)
	}
	files, err := protodesc.NewFiles(&set)
	if err != nil {
		return Types{}, fmt.Errorf("the descriptor set cannot be used: %w; %s", err, advice)
	}
	t := Types{dynamicpb.NewTypes(files), map[string]protoreflect.MessageType{}}
	for _, choice := range choices {
		consumer, name, forOne := strings.Cut(choice, "=")
		if !forOne {
			consumer, name = "", choice
		}
		if t.byConsumer[consumer] != nil {
			return Types{}, fmt.Errorf("%q is a second type for the same letters: give each as CONSUMER=NAME", choice)
		}
		if t.byConsumer[consumer], err = t.all.FindMessageByName(protoreflect.FullName(name)); err != nil {
			return Types{}, fmt.Errorf("the descriptor set has no message %q: give its full name, such as shop.v1.Order", name)
		}
	}
	return t, nil
}

// Decoded is a body as JSON.
type Decoded struct {
	Type string `json:"type"`
	// JSON is indented.
	JSON json.RawMessage `json:"body"`
	// Partial is true if the body has fields that the type lacks. Those fields are missing from the JSON.
	Partial bool `json:"partial,omitempty"`
}

// PartialNote explains Decoded.Partial to a person.
const PartialNote = "The body has fields that this type lacks, which are not shown. Check the type and the descriptor set's age."

// Decode decodes a message of a consumer. It returns nil if the consumer has no type, or
// the message is a tombstone.
func (t Types) Decode(consumer string, m message.Message) (*Decoded, error) {
	kind, chosen := t.byConsumer[consumer]
	if !chosen {
		kind = t.byConsumer[""]
	}
	if kind == nil || m.Tombstone {
		return nil, nil
	}
	d := &Decoded{Type: string(kind.Descriptor().FullName())}
	if err := t.decode(m, kind.New(), d); err != nil {
		return nil, fmt.Errorf("the body cannot be read as %s: %w", d.Type, err)
	}
	return d, nil
}

func (t Types) decode(m message.Message, into protoreflect.Message, d *Decoded) error {
	wire, err := wireBytes(m)
	if err != nil {
		return err
	}
	if err := (proto.UnmarshalOptions{Resolver: t.all, AllowPartial: true}).Unmarshal(wire, into.Interface()); err != nil {
		return err
	}
	text, err := protojson.MarshalOptions{Resolver: t.all, AllowPartial: true, UseProtoNames: true}.Marshal(into.Interface())
	if err != nil {
		return err
	}
	var indented bytes.Buffer // protojson varies its own white space on purpose
	if err := json.Indent(&indented, text, "", "  "); err != nil {
		return err
	}
	d.JSON = indented.Bytes()
	return protorange.Options{Resolver: t.all}.Range(into, func(v protopath.Values) error {
		d.Partial = d.Partial || v.Index(-1).Step.Kind() == protopath.UnknownAccessStep
		return nil
	}, nil)
}

// wireBytes returns m's encoded Protobuf message. A body from SQS may be in base64, because SQS carries only text.
func wireBytes(m message.Message) ([]byte, error) {
	m, err := payload.Open(m)
	if err != nil {
		return nil, err
	}
	if wire, err := base64.StdEncoding.DecodeString(m.Body); err == nil && m.Origin.Source == message.SQS {
		return framing.Protobuf(string(wire))
	}
	return framing.Protobuf(m.Body)
}
