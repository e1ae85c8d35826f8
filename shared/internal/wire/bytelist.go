package wire

import (
	"strings"

	json "github.com/goccy/go-json"
)

// ByteList reads a header's bytes, which Lambda's pollers send as a list of numbers. The pollers use
// -128 to 127, while emulators and hand-made events use 0 to 255.
func (r *Reader) ByteList() (string, bool) {
	list := r.Value()
	r.numbers = r.numbers[:0]
	defer func() { clear(r.numbers) }() // a null in the next list would keep the old number
	if json.Unmarshal(list, &r.numbers) != nil {
		return "", false
	}
	var text strings.Builder
	text.Grow(len(r.numbers))
	for _, n := range r.numbers {
		if n < -128 || n > 255 {
			return "", false
		}
		text.WriteByte(byte(n))
	}
	return text.String(), true
}

// ByteListOf returns text's bytes as Lambda writes them.
func ByteListOf(text string) []int8 {
	numbers := make([]int8, len(text))
	for i := range len(text) {
		numbers[i] = int8(text[i])
	}
	return numbers
}
