package scan

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/settings"
)

// The files of a folder, beside its letters. docs/reference/formats.md describes them.
const (
	recordFile = "queue.json"
	ledgerFile = "ledger.jsonl"
	lockFile   = ".lock"

	folderVersion = 1
	// Only its owner may read a folder, as it holds message bodies.
	folderMode, fileMode = 0o700, 0o600
)

// Folder holds the letters that were scanned from one queue, and their statuses.
type Folder struct {
	Dir string
	Record
	Archive *archive.Reader
	Table   ledger.Table
}

// Record says which queue a folder was scanned from, and how much of the queue the last scan saw.
type Record struct {
	Version int    `json:"version"`
	ARN     string `json:"arn"`
	// Endpoint is set if the queue is on an emulator.
	Endpoint string `json:"endpoint,omitempty"`
	Coverage
}

// Name returns the queue's name, which also serves as the consumer name of the folder's letters.
func (r Record) Name() string { return settings.QueueNameOf(r.ARN) }

func folderAt(dir string) *Folder {
	return &Folder{Dir: dir, Archive: archive.NewFolderReader(dir), Table: newTable(filepath.Join(dir, ledgerFile))}
}

var errNotScanned = errors.New("is not a folder that `siding scan` made")

// Open opens a folder that a scan made.
func Open(dir string) (*Folder, error) {
	f := folderAt(dir)
	data, err := os.ReadFile(filepath.Join(dir, recordFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s %w: it has no %s", dir, errNotScanned, recordFile)
	} else if err != nil {
		return nil, err
	}
	switch err := json.Unmarshal(data, &f.Record); {
	case f.Version > folderVersion:
		return nil, fmt.Errorf("%s has format version %d and this release reads up to %d: upgrade Siding", dir, f.Version, folderVersion)
	case err != nil || f.Version < 1 || f.ARN == "":
		return nil, fmt.Errorf("%s is damaged: scan the queue into a new folder", filepath.Join(dir, recordFile))
	}
	return f, nil
}

// Create opens dir if it already holds a scan of q. Otherwise it sets up dir, which must be new or empty.
func Create(dir string, q Queue) (*Folder, error) {
	f, err := Open(dir)
	switch {
	case err == nil && f.ARN != q.ARN:
		return nil, fmt.Errorf("%s holds the messages of %s: give each queue its own folder", dir, f.ARN)
	case err == nil:
		return f, nil
	case !errors.Is(err, errNotScanned):
		return nil, err
	}
	if err := os.MkdirAll(dir, folderMode); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(files, func(file fs.DirEntry) bool { return !strings.HasPrefix(file.Name(), partialPrefix) }) {
		return nil, fmt.Errorf("%s has other files in it: name a folder that is new or empty", dir)
	}
	f = folderAt(dir)
	f.Record = Record{Version: folderVersion, ARN: q.ARN, Coverage: Coverage{Why: whyInterrupted}}
	if err := errors.Join(os.Chmod(dir, folderMode), f.save()); err != nil {
		return nil, err
	}
	return f, f.write(".gitignore", []byte("*\n"))
}

func (f *Folder) save() error {
	data, err := json.MarshalIndent(f.Record, "", "  ")
	if err != nil {
		return err
	}
	return f.write(recordFile, append(data, '\n'))
}

// partialPrefix starts the name of a file that is being written.
const partialPrefix = ".partial"

// write replaces a file atomically, so that a reader never sees half of it, even after a crash.
func (f *Folder) write(name string, data []byte) error {
	file, err := os.CreateTemp(f.Dir, partialPrefix) // its mode is already fileMode
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	path := filepath.Join(f.Dir, name)
	if err := errors.Join(err, file.Sync(), file.Close(), os.MkdirAll(filepath.Dir(path), folderMode)); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
