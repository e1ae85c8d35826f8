package scan

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"sync"

	"github.com/gofrs/flock"

	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// table is a ledger.Table in a file, with one line for each write. A later line replaces an earlier
// one with the same key. Several processes may use it at once, such as a console and a replay.
type table struct {
	path string

	mu sync.Mutex
	// rows holds the rows by partition and sort key. The read field counts the bytes of the file that have been loaded so far.
	rows map[string]map[string]ledger.Row
	read int64
}

// line is a row in the file. It has no data if the row was deleted.
type line struct {
	Partition string          `json:"partition"`
	Sort      string          `json:"sort"`
	Serial    int64           `json:"serial,omitempty"`
	Data      json.RawMessage `json:"data,omitempty"`
}

func newTable(path string) *table {
	return &table{path: path, rows: map[string]map[string]ledger.Row{}}
}

// catchUp reads the lines that have been added since its last call. It ignores an unfinished last line, which is still
// being written or was cut short by a crash.
func (t *table) catchUp() error {
	file, err := os.Open(t.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	for lines := bufio.NewReader(io.NewSectionReader(file, t.read, math.MaxInt64-t.read)); ; {
		text, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		var l line
		if err = cmp.Or(err, json.Unmarshal(text, &l)); err != nil && len(bytes.TrimSpace(text)) > 0 {
			return fmt.Errorf("read %s at byte %d: %w", t.path, t.read, err)
		}
		if t.read += int64(len(text)); t.rows[l.Partition] == nil {
			t.rows[l.Partition] = map[string]ledger.Row{}
		}
		if l.Data == nil {
			delete(t.rows[l.Partition], l.Sort)
		} else {
			t.rows[l.Partition][l.Sort] = ledger.Row{Key: ledger.Key{Partition: l.Partition, Sort: l.Sort}, Data: string(l.Data), Serial: l.Serial}
		}
	}
}

// update calls decide and appends the rows that it returns. No other writer can run between the call and the append.
func (t *table) update(decide func() ([]ledger.Row, error)) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	lock := flock.New(t.path, flock.SetPermissions(fileMode))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if err := t.catchUp(); err != nil {
		return err
	}
	rows, err := decide()
	if len(rows) == 0 {
		return err
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	for _, row := range rows {
		if err := encoder.Encode(line{row.Partition, row.Sort, row.Serial, json.RawMessage(row.Data)}); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(t.path, os.O_WRONLY, fileMode)
	if err != nil {
		return err
	}
	if err = file.Truncate(t.read); err == nil { // drops a line that a crash cut short
		_, err = file.WriteAt(text.Bytes(), t.read)
	}
	return errors.Join(err, file.Close())
}

func (t *table) Get(_ context.Context, keys []ledger.Key) (map[ledger.Key]ledger.Row, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	found, err := map[ledger.Key]ledger.Row{}, t.catchUp()
	for _, key := range keys {
		if row, ok := t.rows[key.Partition][key.Sort]; ok {
			found[key] = row
		}
	}
	return found, err
}

func (t *table) List(_ context.Context, partition string, limit int) ([]ledger.Row, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	err := t.catchUp()
	rows := slices.SortedFunc(maps.Values(t.rows[partition]), func(a, b ledger.Row) int { return cmp.Compare(a.Sort, b.Sort) })
	return rows[:min(len(rows), cmp.Or(limit, len(rows)))], err
}

func (t *table) Put(_ context.Context, rows []ledger.Row) error {
	return t.update(func() ([]ledger.Row, error) { return rows, nil })
}

func (t *table) Advance(_ context.Context, row ledger.Row) error {
	return t.update(func() ([]ledger.Row, error) {
		switch old, found := t.rows[row.Partition][row.Sort]; {
		case !found || row.Serial > old.Serial:
			return []ledger.Row{row}, nil
		case row.Serial == old.Serial && row.Data == old.Data:
			return nil, nil
		default:
			return nil, ledger.ErrConflict
		}
	})
}

// Increase is unsupported. Only a consumer's rate limit uses it, and a folder has no rate limit.
func (*table) Increase(context.Context, ledger.Row, int64, int64) (int64, error) {
	return 0, errors.ErrUnsupported
}

func (t *table) Release(_ context.Context, key ledger.Key, serial int64) error {
	return t.update(func() ([]ledger.Row, error) {
		if old, found := t.rows[key.Partition][key.Sort]; found && old.Serial == serial {
			return []ledger.Row{{Key: key}}, nil
		}
		return nil, nil
	})
}
