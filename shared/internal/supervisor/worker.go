//go:build unix

package supervisor

import (
	"os"

	"golang.org/x/sys/unix"
)

// originalStderr keeps descriptor 2 from being closed by the garbage collector.
var originalStderr os.File //nolint:unused // holding it is its use

// becomeWorker attaches this process to its supervisor.
func becomeWorker() (*Journal, error) {
	for fd := journalFD; fd <= reportFD; fd++ {
		unix.CloseOnExec(fd)
	}
	go func() {
		_, _ = os.NewFile(lifelineFD, "lifeline").Read(make([]byte, 1)) // nothing is ever written
		os.Exit(1)
	}()
	if err := redirectCrashReport(); err != nil {
		return nil, err
	}
	return mapJournal(journalFD)
}

// redirectCrashReport sends the Go runtime's crash report to the supervisor and
// not to the log, because a panic's value can quote a message's body.
//
// The runtime always writes to descriptor 2, even with debug.SetCrashOutput. So descriptor 2 becomes the supervisor's pipe,
// and os.Stderr gets a new descriptor for the log. os.Stderr is changed in place, as package log already points to it.
func redirectCrashReport() error {
	log, err := unix.FcntlInt(uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("fcntl", err)
	}
	originalStderr, *os.Stderr = *os.Stderr, *os.NewFile(uintptr(log), os.Stderr.Name())
	return os.NewSyscallError("dup2", unix.Dup2(reportFD, unix.Stderr))
}
