// Package archive owns the layout of archived letters in S3, and reads them. Each
// object is gzipped JSON Lines with many letters, under
// letters/consumer=NAME/date=YYYY-MM-DD/.
package archive

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// Object builds one archive object from letters of one consumer and one day. Its zero
// value is ready to use.
type Object struct {
	prefix string
	first  time.Time
	data   bytes.Buffer
	zip    *gzip.Writer
}

// deflaters reuses gzip writers, because each new writer sets up a megabyte of tables.
var deflaters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

// PrefixOf returns the folder that l belongs in. Its date is the UTC day on
// which l failed, so that a search by time can skip whole folders.
func PrefixOf(l letter.Letter) string {
	return settings.LettersPrefixOf(l.Consumer) + dayFolder(l.FailedAt)
}

func dayFolder(at time.Time) string { return "date=" + at.UTC().Format(time.DateOnly) + "/" }

// dayOf returns the day in an object's key.
func dayOf(key string) (time.Time, bool) {
	_, rest, _ := strings.Cut(key, "/date=")
	date, _, _ := strings.Cut(rest, "/")
	day, err := time.Parse(time.DateOnly, date)
	return day, err == nil
}

// Add appends a letter. PrefixOf must be the same for all the letters in an object.
func (o *Object) Add(l letter.Letter) error {
	line, err := l.Marshal()
	if err != nil {
		return err
	}
	if o.zip == nil {
		o.prefix, o.first, o.zip = PrefixOf(l), l.FailedAt, deflaters.Get().(*gzip.Writer)
		o.zip.Reset(&o.data)
	}
	if PrefixOf(l) != o.prefix {
		return fmt.Errorf("a letter for %s cannot go in %s", PrefixOf(l), o.prefix)
	}
	_, err = o.zip.Write(append(line, '\n'))
	return err
}

// Size is about how many bytes the object has so far.
func (o *Object) Size() int { return o.data.Len() }

// Close returns the key and data of an object, which must have at least one letter.
// The key ends in a hash of the data, so a repeated write is harmless and no object
// overwrites a different one.
func (o *Object) Close() (key string, data []byte, err error) {
	if err := o.zip.Close(); err != nil {
		return "", nil, err
	}
	deflaters.Put(o.zip)
	o.zip = nil
	sum := sha256.Sum256(o.data.Bytes())
	return fmt.Sprintf("%s%s-%x.jsonl.gz", o.prefix, o.first.UTC().Format("150405"), sum[:16]), o.data.Bytes(), nil
}
