// Package javabytes reads the lists of numbers in which Lambda's pollers send
// the bytes of a header.
package javabytes

import (
	"encoding/json"
	"errors"
)

// Bytes is written as Lambda writes it, from -128 to 127. It is also read from
// 0 to 255, as emulators and hand-made events have it.
type Bytes string

// UnmarshalJSON implements json.Unmarshaler.
func (b *Bytes) UnmarshalJSON(data []byte) error {
	var numbers []int16
	if err := json.Unmarshal(data, &numbers); err != nil {
		return errors.New("not a list of bytes")
	}
	raw := make([]byte, len(numbers))
	for i, n := range numbers {
		if n < -128 || n > 255 {
			return errors.New("a byte is out of range")
		}
		raw[i] = byte(n)
	}
	*b = Bytes(raw)
	return nil
}

// MarshalJSON implements json.Marshaler.
func (b Bytes) MarshalJSON() ([]byte, error) {
	numbers := make([]int8, len(b))
	for i := range len(b) {
		numbers[i] = int8(b[i])
	}
	return json.Marshal(numbers)
}
