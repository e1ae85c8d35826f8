package scaffold

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/siding-dlq/siding"
)

// Unpacked returns a folder that holds Siding's source. The folder is in the user's cache, and is written on first use.
func Unpacked() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a folder for Siding's source: %w", err)
	}
	hash := sha256.New()
	err = fs.WalkDir(siding.Source, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := siding.Source.ReadFile(path)
		fmt.Fprintf(hash, "%q %d %s", path, len(data), data)
		return err
	})
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "siding", "source", fmt.Sprintf("%x", hash.Sum(nil)[:6]))
	if exists(dir) {
		return dir, nil
	}
	// Another process may get there first, with the same files.
	if err := unpack(dir); err != nil && !exists(dir) {
		return "", err
	}
	return dir, nil
}

// unpack writes Siding's source to dir, which appears complete or not at all.
func unpack(dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	temp, err := os.MkdirTemp(filepath.Dir(dir), ".siding-")
	if err != nil {
		return err
	}
	draft := filepath.Join(temp, "source") // not temp itself, which only its owner can read
	if err = os.CopyFS(draft, siding.Source); err == nil {
		err = os.Rename(draft, dir)
	}
	return errors.Join(err, os.RemoveAll(temp))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
