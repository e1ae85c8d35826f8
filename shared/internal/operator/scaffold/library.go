package scaffold

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/siding-dlq/siding"
)

type file struct {
	path string
	data []byte
}

// library returns Siding's source without its tests.
func library() (files []file, err error) {
	err = fs.WalkDir(siding.Source, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "testdata":
			return fs.SkipDir
		case entry.IsDir() || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		data, err := siding.Source.ReadFile(path)
		files = append(files, file{path, data})
		return err
	})
	return files, err
}

// Unpacked returns a folder of the user's cache that holds Siding's source.
func Unpacked() (string, error) {
	files, err := library()
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a folder for Siding's source: %w", err)
	}
	hash := sha256.New()
	for _, f := range files {
		fmt.Fprintf(hash, "%q %d %s", f.path, len(f.data), f.data)
	}
	dir := filepath.Join(cache, "siding", "source", fmt.Sprintf("%x", hash.Sum(nil)[:6]))
	if exists(dir) {
		return dir, nil
	}
	// Another run may get there first, with the same files.
	if err := writeWhole(dir, files); err != nil && !exists(dir) {
		return "", err
	}
	return dir, nil
}

// writeWhole makes dir appear complete or not at all.
func writeWhole(dir string, files []file) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(dir), ".siding-")
	if err != nil {
		return err
	}
	whole := filepath.Join(draft, "whole") // not the draft itself, which only its owner can read
	if err = write(whole, files); err == nil {
		err = os.Rename(whole, dir)
	}
	return errors.Join(err, os.RemoveAll(draft))
}

func write(dir string, files []file) error {
	for _, f := range files {
		path := filepath.Join(dir, filepath.FromSlash(f.path))
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, f.data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
