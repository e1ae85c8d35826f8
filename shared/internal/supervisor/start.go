//go:build unix

package supervisor

import (
	"fmt"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// envSupervisor holds the supervisor's process id in a worker's environment.
const envSupervisor = "SIDING_SUPERVISOR"

// envFinal is set in the environment of a [Final] worker.
const envFinal = "SIDING_FINAL_WORKER"

// The descriptors that a worker inherits, after the standard three.
const (
	journalFD = 3 + iota
	// lifelineFD is a pipe that gives EOF when the supervisor has died.
	lifelineFD
	// reportFD is a pipe on which the supervisor reads the runtime's crash report.
	reportFD
)

func init() {
	var err error
	switch parent, inherited := os.LookupEnv(envSupervisor); {
	case parent == strconv.Itoa(os.Getppid()):
		Current, err = becomeWorker()
		Final = os.Getenv(envFinal) != ""
	case inherited: // a program that a handler has started
	case os.Getenv("AWS_LAMBDA_RUNTIME_API") != "" && os.Getenv(EnvOff) == "":
		err = supervise()
	}
	if err != nil {
		fmt.Printf(`{"level":"WARN","msg":"running without a supervisor, so a crash will fail its invocation","error":%q}`+"\n", err)
	}
}

func mapJournal(fd int) (*Journal, error) {
	memory, err := unix.Mmap(fd, 0, int(unsafe.Sizeof(Journal{})), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	return (*Journal)(unsafe.Pointer(unsafe.SliceData(memory))), nil
}
