package supervisor

import (
	"os"

	"golang.org/x/sys/unix"
)

// newMemoryFile returns an empty file that no other program can open. Lambda has no /dev/shm.
func newMemoryFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("siding", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), "journal"), nil
}
