//go:build unix

package supervisor

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"unsafe"
)

// maxRestarts is a last-resort limit on restarts in one invocation. The engine stops running handlers well before this limit,
// so only crashes outside a handler can reach it.
const maxRestarts = 40

// supervisor starts workers, one after another.
type supervisor struct {
	journal *Journal
	memory  *os.File
	// lifeline and lifelineOwner are the two ends of a pipe. Workers read lifeline, and get EOF when
	// this process dies and lifelineOwner closes. Pdeathsig is not available on Lambda.
	lifeline, lifelineOwner *os.File
	signals                 chan os.Signal
	// stopping is set once a signal has been passed on.
	stopping bool
}

// supervise runs workers until one ends outside an invocation. It then runs a [Final] worker, and exits.
// It returns only if the first worker cannot be started.
func supervise() (err error) {
	s := &supervisor{signals: make(chan os.Signal, 1)}
	if s.memory, err = newMemoryFile(); err != nil {
		return err
	}
	defer s.memory.Close()
	if err := s.memory.Truncate(int64(unsafe.Sizeof(Journal{}))); err != nil {
		return err
	}
	if s.journal, err = mapJournal(int(s.memory.Fd())); err != nil {
		return err
	}
	if s.lifeline, s.lifelineOwner, err = os.Pipe(); err != nil {
		return err
	}
	defer s.lifeline.Close()
	defer s.lifelineOwner.Close()
	// With tracebacklabels, a crash report says which message its goroutine worked on.
	godebug := strings.TrimPrefix(os.Getenv("GODEBUG")+",tracebacklabels=1", ",")
	if err := errors.Join(os.Setenv("GODEBUG", godebug), os.Setenv(envSupervisor, strconv.Itoa(os.Getpid()))); err != nil {
		return err
	}

	state, err := s.runWorkers()
	if err != nil {
		return err
	}
	if s.journal.served.Load() && !s.journal.active.Load() && !s.stopping && os.Setenv(envFinal, "1") == nil {
		fmt.Fprintf(os.Stderr, "siding: the worker ended between invocations (%s)\n", state)
		if _, err := s.runWorkers(); err != nil {
			exitUnreplaced(err)
		}
	}
	os.Exit(exitCode(state))
	return nil
}

// runWorkers starts a worker, and starts a replacement each time a worker ends during an invocation. It logs the last worker's
// crash report, and returns how that worker ended. It returns an error if the first worker cannot be started.
func (s *supervisor) runWorkers() (*os.ProcessState, error) {
	state, report, err := s.runWorker()
	if err != nil {
		return nil, err
	}
	for s.journal.active.Load() && !s.stopping && s.journal.restarts < maxRestarts {
		s.recordEnd(state, report)
		if state, report, err = s.runWorker(); err != nil {
			exitUnreplaced(err)
		}
	}
	if s.journal.served.Load() {
		report = withoutPanicValue(report)
	}
	_, _ = os.Stderr.Write(report) // there is nowhere else to say it
	return state, nil
}

func exitUnreplaced(err error) {
	fmt.Fprintln(os.Stderr, "siding: replace the worker:", err)
	os.Exit(1)
}

// runWorker starts a worker and waits for it to end.
func (s *supervisor) runWorker() (state *os.ProcessState, report []byte, err error) {
	program, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	reports, workersEnd, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer reports.Close()
	files := []*os.File{os.Stdin, os.Stdout, os.Stderr, journalFD: s.memory, lifelineFD: s.lifeline, reportFD: workersEnd}
	worker, err := os.StartProcess(program, os.Args, &os.ProcAttr{Files: files})
	_ = workersEnd.Close() // the worker has its own copy
	if err != nil {
		return nil, nil, err
	}
	signal.Notify(s.signals, syscall.SIGTERM, syscall.SIGINT)

	finishReport := readReport(reports, os.Stderr)
	ended := make(chan struct{})
	go func() {
		state, err = worker.Wait()
		close(ended)
	}()
	for {
		select {
		case received := <-s.signals:
			s.stopping = true
			_ = worker.Signal(received) // it may have ended already
		case <-ended:
			return state, finishReport(), err
		}
	}
}

// recordEnd tells the next worker how the last one ended.
func (s *supervisor) recordEnd(state *os.ProcessState, report []byte) {
	s.journal.restarts++
	if !s.journal.taken.Swap(false) {
		// This worker died before it took up the invocation, so keep the record of how the previous worker ended.
		fmt.Fprintf(os.Stderr, "siding: a new worker ended as it started (%s)\n%s", state, withoutPanicValue(report))
		return
	}
	status := state.String()
	if s.journal.replacing.Swap(false) {
		status, report = "", nil
	}
	s.journal.status.set(status)
	s.journal.report.length = copy(s.journal.report.bytes[:], report)
}

// exitCode returns the worker's exit code. If a signal killed the worker, it returns 128 plus the
// signal's number, as a shell does.
func exitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
