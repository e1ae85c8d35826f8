package kinesis

import (
	"bytes"
	"crypto/md5"
	"encoding/binary"
)

// The Kinesis Producer Library packs several records into one aggregate. An aggregate is aggregateMagic, then a Protobuf
// message, then that message's MD5. This file parses the message itself, so that consumers need not link a Protobuf library.
const aggregateMagic = "\xf3\x89\x9a\xc2"

// These are Protobuf tags, each of which is a field's number and its wire type.
const (
	keyTableTag = 1<<3 | bytesType
	recordsTag  = 3<<3 | bytesType
	keyIndexTag = 1<<3 | varintType
	dataTag     = 3<<3 | bytesType

	varintType, bytesType = 0, 2
)

// part is one of an aggregate's records.
type part struct {
	key      string
	keyIndex uint64
	data     []byte
}

// unpack returns the parts of an aggregate. It returns nil for any other data. A damaged aggregate is
// therefore treated as one plain record, as it is in AWS's own client library.
func unpack(data []byte) (parts []part) {
	data, isAggregate := bytes.CutPrefix(data, []byte(aggregateMagic))
	end := len(data) - md5.Size
	if !isAggregate || end <= 0 || md5.Sum(data[:end]) != [md5.Size]byte(data[end:]) {
		return nil
	}
	var keys []string
	wellFormed := eachField(data[:end], func(tag, _ uint64, value []byte) bool {
		switch tag {
		case keyTableTag:
			keys = append(keys, string(value))
		case recordsTag:
			p, ok := readPart(value)
			parts = append(parts, p)
			return ok
		}
		return true
	})
	for i, p := range parts {
		if !wellFormed || p.keyIndex >= uint64(len(keys)) {
			return nil
		}
		parts[i].key = keys[p.keyIndex]
	}
	return parts
}

func readPart(encoded []byte) (p part, ok bool) {
	ok = eachField(encoded, func(tag, number uint64, value []byte) bool {
		switch tag {
		case keyIndexTag:
			p.keyIndex = number
		case dataTag:
			p.data = value
		}
		return true
	})
	return p, ok
}

// eachField visits the fields of a Protobuf message that has only varint and bytes fields. It reports whether all were valid.
func eachField(encoded []byte, visit func(tag, number uint64, value []byte) bool) bool {
	for len(encoded) > 0 {
		tag, tagSize := binary.Uvarint(encoded)
		if tagSize <= 0 {
			return false
		}
		number, size := binary.Uvarint(encoded[tagSize:])
		if size <= 0 {
			return false
		}
		var value []byte
		if encoded = encoded[tagSize+size:]; tag&7 == bytesType && number <= uint64(len(encoded)) {
			value, encoded = encoded[:number], encoded[number:]
		} else if tag&7 != varintType {
			return false
		}
		if !visit(tag, number, value) {
			return false
		}
	}
	return true
}
