package summary

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"iter"
	"maps"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/siding-dlq/siding/shared/internal/wire"
	"github.com/siding-dlq/siding/shared/settings"
)

// header holds everything in a summary except its entries. docs/reference/formats.md describes the stored form.
type header struct {
	// Salt goes into each message's hash, so that nobody can choose IDs whose hashes collide.
	Salt string `json:"salt"`
	// Settled is the time up to which the summary includes the ledger's change log. Later changes may be missing.
	Settled time.Time `json:"settled"`
	// Checked is when the last full check ran. A full check reads all the ledger's rows, and deletes those that have no letter.
	Checked time.Time `json:"checked"`
	// Objects are the sorted keys of the archive objects that the summary covers. Stamps holds each object's
	// archive.Listed.Stamp, or 0 if the object could not be read.
	Objects []string `json:"objects"`
	Stamps  []uint32 `json:"stamps"`
	Facets  []Facet  `json:"facets"`
	// Originals maps the ID of each edited copy to the ID of the message that it was made from.
	Originals map[string]string `json:"originals,omitempty"`
	Entries   int               `json:"entries"`
	// NotOpen counts the entries that are not open, as a measure of the ledger's size.
	NotOpen int `json:"not_open"`
}

func (h *header) hash(id string) uint64 {
	var buffer [128]byte
	sum := sha256.Sum256(append(append(buffer[:0], h.Salt...), id...))
	return binary.BigEndian.Uint64(sum[:])
}

// entry is one stored copy of a letter, with its status from the ledger. Times are in microseconds.
type entry struct {
	Letter
	message uint64
	// ranAt is ledger.Failure.RanAt.
	ranAt int64
	// until is when a replaying letter becomes open again.
	until int64
	rank  int32
}

// Key returns the key of a consumer's summary.
func Key(consumer string) string { return prefix + "consumer=" + consumer + "/summary" }

// prefix has the format's version, so that releases with different formats ignore each other's summaries.
const prefix = settings.SummariesPrefix + "v1/"

// writer encodes a summary. It keeps only the facets and IDs that its entries use, so that a deleted letter leaves no trace in
// the summary.
type writer struct {
	header
	from *update
	data []byte
	last uint64
	// numbers holds each facet's new index plus 1, or 0 if it is unused.
	numbers []int32
	// present has a key for each message in Originals. The value is true once that message has an entry.
	present map[uint64]bool
}

func newWriter(u *update) *writer {
	w := &writer{header: u.next, from: u, numbers: make([]int32, len(u.facets)), present: map[uint64]bool{}}
	w.data = make([]byte, 0, len(u.oldEntries)+24*len(u.added))
	w.Objects = u.keys()
	for _, object := range u.objects {
		w.Stamps = append(w.Stamps, object.Stamp)
	}
	for _, id := range w.Originals {
		w.present[w.hash(id)] = false
	}
	return w
}

// add appends an entry. Entries must be added in the order of their message hashes.
func (w *writer) add(e entry) {
	if w.numbers[e.Facet] == 0 {
		w.Facets = append(w.Facets, w.from.facets[e.Facet])
		w.numbers[e.Facet] = int32(len(w.Facets))
	}
	if _, original := w.present[e.message]; original {
		w.present[e.message] = true
	}
	for _, n := range [...]int64{int64(e.message - w.last), e.FailedAt, e.FailedAt - e.ranAt, int64(w.numbers[e.Facet] - 1), int64(e.Object), int64(e.Line), int64(e.rank)<<2 | int64(e.status)} {
		w.data = binary.AppendVarint(w.data, n)
	}
	if e.status == replaying {
		w.data = binary.AppendVarint(w.data, e.until)
	}
	if w.last, w.Entries = e.message, w.Entries+1; e.status != open {
		w.NotOpen++
	}
}

func (w *writer) close() ([]byte, error) {
	maps.DeleteFunc(w.Originals, func(_, id string) bool { return !w.present[w.hash(id)] })
	out := bytes.NewBuffer(w.data)
	zip := gzip.NewWriter(out)
	if err := errors.Join(json.NewEncoder(zip).Encode(w.header), zip.Close()); err != nil {
		return nil, err
	}
	data := binary.BigEndian.AppendUint64(out.Bytes(), uint64(len(w.data)))
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), nil
}

var errDamaged = errors.New("the summary is damaged")

// decode splits a stored summary into its header and its encoded entries.
func decode(data []byte) (h header, entries []byte, err error) {
	end := len(data) - 12
	if end < 0 || crc32.ChecksumIEEE(data[:end+8]) != binary.BigEndian.Uint32(data[end+8:]) {
		return h, nil, errDamaged
	}
	size := binary.BigEndian.Uint64(data[end:])
	if size > uint64(end) {
		return h, nil, errDamaged
	}
	zip, err := gzip.NewReader(bytes.NewReader(data[size:end]))
	if err != nil {
		return h, nil, err
	}
	text, err := io.ReadAll(zip)
	if err == nil {
		err = wire.Unmarshal(text, &h)
	}
	if err != nil {
		return h, nil, err
	}
	count := 0
	for e := range decodeEntries(data[:size]) {
		if count++; e.Facet < 0 || int(e.Facet) >= len(h.Facets) || e.Object < 0 || int(e.Object) >= len(h.Objects) {
			return h, nil, errDamaged
		}
	}
	if count != h.Entries || len(h.Stamps) != len(h.Objects) {
		return h, nil, errDamaged
	}
	return h, data[:size], nil
}

// decodeEntries yields entries until the data ends or is invalid.
func decodeEntries(data []byte) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		at, whole := 0, true
		next := func() int64 {
			n, size := binary.Varint(data[at:])
			at, whole = at+max(size, 0), whole && size > 0
			return n
		}
		for message := uint64(0); at < len(data); {
			message += uint64(next())
			e := entry{message: message}
			e.FailedAt = next()
			e.ranAt = e.FailedAt - next()
			e.Facet, e.Object, e.Line = int32(next()), int32(next()), int32(next())
			state := next()
			if e.rank, e.status = int32(state>>2), uint8(state&3); e.status == replaying {
				e.until = next()
			}
			if !whole || !yield(e) {
				return
			}
		}
	}
}
