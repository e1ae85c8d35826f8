//go:build unix && !linux

package supervisor

import "os"

// newMemoryFile returns an empty file that no other program can open.
func newMemoryFile() (*os.File, error) {
	f, err := os.CreateTemp("", "siding-journal-")
	if err != nil {
		return nil, err
	}
	return f, os.Remove(f.Name())
}
