// Package framing removes the header that a schema registry's serializer adds to identify a message's schema.
package framing

import (
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	// Confluent's header is a zero byte and a four-byte schema id.
	confluentStart, confluentBytes = "\x00", 5
	// Glue's header is its version, a byte for the compression, and the UUID of a schema version.
	glueStart, glueBytes = "\x03", 18
	glueRaw, glueZlib    = 0, 5

	// maxInflatedBytes is the most that the Glue function below decompresses from one body.
	maxInflatedBytes = 16 << 20
)

// Confluent returns the four bytes of a body's schema id, and the data after them.
func Confluent(body string) (id, data string, err error) {
	if len(body) < confluentBytes || !strings.HasPrefix(body, confluentStart) {
		return "", "", errors.New("the body does not start with Confluent's framing")
	}
	return body[1:confluentBytes], body[confluentBytes:], nil
}

// Glue returns the 16 bytes of a body's schema version id, and the data after them, decompressed.
func Glue(body string) (id, data string, err error) {
	if len(body) < glueBytes || !strings.HasPrefix(body, glueStart) || (body[1] != glueRaw && body[1] != glueZlib) {
		return "", "", errors.New("the body does not start with Glue's framing")
	}
	id, data = body[2:glueBytes], body[glueBytes:]
	if body[1] == glueRaw {
		return id, data, nil
	}
	var inflated strings.Builder
	r, err := zlib.NewReader(strings.NewReader(data))
	if err == nil {
		_, err = io.Copy(&inflated, io.LimitReader(r, maxInflatedBytes+1))
	}
	switch {
	case err != nil:
		return "", "", fmt.Errorf("the zlib in Glue's framing is damaged: %w", err)
	case inflated.Len() > maxInflatedBytes:
		return "", "", fmt.Errorf("the zlib in Glue's framing expands to more than %d MiB", maxInflatedBytes>>20)
	}
	return id, inflated.String(), nil
}

// Protobuf returns the Protobuf message in a body, which may have Confluent's framing, Glue's framing or none. A bare message
// cannot be mistaken for a framed one, because either framing's first byte would mean field number 0, which is invalid.
//
// After the header come the indexes of the message's type in the producer's .proto file. They are
// dropped, because the reader's copy of the file may be in another order.
func Protobuf(body string) ([]byte, error) {
	switch {
	case strings.HasPrefix(body, confluentStart):
		_, data, err := Confluent(body)
		if err != nil {
			return nil, err
		}
		message := []byte(data)
		count, size := binary.Varint(message)
		if size <= 0 || count < 0 {
			return nil, errIndexes
		}
		return afterIndexes(message[size:], count)
	case strings.HasPrefix(body, glueStart):
		_, data, err := Glue(body)
		if err != nil {
			return nil, err
		}
		return afterIndexes([]byte(data), 1)
	default:
		return []byte(body), nil
	}
}

var errIndexes = errors.New("the body starts like a schema registry's framing, but has no valid message indexes")

func afterIndexes(data []byte, count int64) ([]byte, error) {
	for range count {
		_, size := binary.Uvarint(data)
		if size <= 0 {
			return nil, errIndexes
		}
		data = data[size:]
	}
	return data, nil
}
