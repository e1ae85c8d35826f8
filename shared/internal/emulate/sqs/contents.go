package sqs

import (
	"cmp"
	"crypto/md5"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	maxAttributes    = 10
	maxAttributeName = 256
)

var (
	attributeNamePattern = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
	reservedNamePattern  = regexp.MustCompile(`(?i)^(aws|amazon)\.`)
	// The groups are the sign, the whole part, the fraction and the exponent.
	numberPattern = regexp.MustCompile(`^([+-]?)(\d*)(?:\.(\d*))?([eE][+-]?\d+)?$`)
)

// ValidAttributeName reports whether SQS and SNS accept a message attribute's name.
func ValidAttributeName(name string) bool {
	return len(name) <= maxAttributeName && attributeNamePattern.MatchString(name) && !reservedNamePattern.MatchString(name)
}

func (e entry) size() int {
	size := len(e.MessageBody)
	for name, a := range e.MessageAttributes {
		size += len(name) + len(a.DataType) + len(a.StringValue) + len(a.BinaryValue)
	}
	return size
}

func checkContents(e entry) *apiError {
	if strings.ContainsFunc(e.MessageBody, forbidden) {
		return refuse(codeInvalidContents, "Invalid characters found. Valid unicode characters are #x9 | #xA | #xD | #x20 to #xD7FF | #xE000 to #xFFFD | #x10000 to #x10FFFF.")
	}
	if n := len(e.MessageAttributes); n > maxAttributes {
		return refuse(codeInvalidParameter, "Number of message attributes [%d] exceeds the allowed maximum [10].", n)
	}
	for _, name := range slices.Sorted(maps.Keys(e.MessageAttributes)) {
		if problem := e.MessageAttributes[name].problem(name); problem != "" {
			return refuse(codeInvalidParameter, "The message attribute %q %s.", name, problem)
		}
	}
	for name, a := range e.MessageSystemAttributes {
		if name != traceAttribute || a.DataType != "String" || a.StringValue == "" {
			return refuse(codeInvalidParameter, "The only message system attribute is AWSTraceHeader, a String.")
		}
	}
	return nil
}

func forbidden(r rune) bool {
	return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF
}

func (a attribute) kind() string {
	kind, _, _ := strings.Cut(a.DataType, ".")
	return kind
}

func (a attribute) problem(name string) string {
	kind := a.kind()
	switch {
	case !ValidAttributeName(name):
		return "has an invalid name"
	case len(a.DataType) > maxAttributeName || kind != "String" && kind != "Number" && kind != "Binary":
		return "must have a type that starts with String, Number or Binary"
	case (kind == "Binary") != (len(a.BinaryValue) > 0) || (kind == "Binary") != (a.StringValue == ""):
		return "must contain a non-empty value of its type"
	case strings.ContainsFunc(a.StringValue, forbidden) || strings.ContainsFunc(a.DataType, forbidden):
		return "contains invalid characters"
	case kind == "Number" && trimNumber(a.StringValue) == "":
		return "is not a number"
	}
	return ""
}

// trimNumbers drops the zeros that SQS drops from Number attributes.
func trimNumbers(attributes map[string]attribute) map[string]attribute {
	for name, a := range attributes {
		if a.kind() == "Number" {
			a.StringValue = trimNumber(a.StringValue)
			attributes[name] = a
		}
	}
	return attributes
}

// trimNumber returns "" if text is not a number.
func trimNumber(text string) string {
	parts := numberPattern.FindStringSubmatch(text)
	if parts == nil || parts[2]+parts[3] == "" {
		return ""
	}
	whole := cmp.Or(strings.TrimLeft(parts[2], "0"), "0")
	return parts[1] + whole + strings.TrimRight("."+parts[3], ".0") + parts[4]
}

func md5Hex(data []byte) string {
	sum := md5.Sum(data)
	return hex.EncodeToString(sum[:])
}

// attributesMD5 follows the encoding in the SQS developer guide.
func attributesMD5(attributes map[string]attribute) string {
	if len(attributes) == 0 {
		return ""
	}
	var data []byte
	field := func(text string) {
		data = append(binary.BigEndian.AppendUint32(data, uint32(len(text))), text...)
	}
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		a := attributes[name]
		field(name)
		field(a.DataType)
		if a.kind() == "Binary" {
			data = append(data, 2)
			field(string(a.BinaryValue))
		} else {
			data = append(data, 1)
			field(a.StringValue)
		}
	}
	return md5Hex(data)
}
