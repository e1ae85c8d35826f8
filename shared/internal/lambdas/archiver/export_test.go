package archiver

import (
	"time"

	"github.com/siding-dlq/siding/shared/letter"
)

// LettersOfFailure returns the letters that are left to make of an object, or none if it cannot be read.
func LettersOfFailure(object []byte) []letter.Letter {
	f, err := parseFailure(object, time.Now())
	if err != nil {
		return nil
	}
	return f.letters("c", f.messages[f.Imported:])
}
