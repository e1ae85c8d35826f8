// Package lambda builds functions for this machine and runs them under AWS's
// runtime emulator. It owns their processes, which never outlive this one.
package lambda

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

const shell = "/bin/sh"

// watchdog is shell code that kills its process group when the pipe on descriptor 4 closes. That pipe is called the
// lifeline. Only this Go process holds its other end, so it closes on Stop, and also if this process dies for any reason.
const watchdog = `(read -r _ <&4; kill -s KILL 0) >/dev/null 2>&1 & `

// drainTime limits the wait for a process's last output, in case a stray descendant keeps the pipe open.
const drainTime = 5 * time.Second

// Process is a child that cannot outlive this process.
type Process struct {
	pid              int
	lifeline, output *os.File
	exited, drained  chan struct{}
}

// Launch starts a program with an empty environment, and writes its standard
// output to lines, a whole line at a time.
func Launch(program string, lines io.Writer) (*Process, error) {
	return launch(`exec "$@" >&3`, "", nil, lines, program)
}

// launch runs a shell script. What the script writes to descriptor 3 goes to lines.
func launch(script, dir string, env []string, lines io.Writer, args ...string) (*Process, error) {
	output, childOutput, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeAll(childOutput)
	childLifeline, lifeline, err := os.Pipe()
	if err != nil {
		closeAll(output)
		return nil, err
	}
	defer closeAll(childLifeline)

	cmd := exec.CommandContext(context.Background(), shell, append([]string{"-c", watchdog + script, shell}, args...)...)
	cmd.Dir = dir
	cmd.Env = append([]string{}, env...) // a nil Env would inherit this process's environment
	cmd.ExtraFiles = []*os.File{childOutput, childLifeline}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		closeAll(output, lifeline)
		return nil, fmt.Errorf("start %s: %w", args[0], err)
	}
	p := &Process{pid: cmd.Process.Pid, lifeline: lifeline, output: output, exited: make(chan struct{}), drained: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // it ends by being killed
		close(p.exited)
	}()
	go func() {
		defer close(p.drained)
		for reader := bufio.NewReader(output); ; {
			line, err := reader.ReadString('\n')
			if line != "" { // always end with a newline, so that the next process's output starts on its own line
				_, _ = lines.Write([]byte(strings.TrimSuffix(line, "\n") + "\n")) // a broken log must not block the function
			}
			if err != nil {
				return
			}
		}
	}()
	return p, nil
}

// Exited is closed once the program has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// kill ends the process by closing the lifeline. It sends no signal, because another process may have reused the pid.
func (p *Process) kill() {
	closeAll(p.lifeline)
	<-p.exited
}

// Stop kills the program and what it started, and waits for the last output.
func (p *Process) Stop() {
	p.kill()
	_ = p.output.SetReadDeadline(time.Now().Add(drainTime)) // pipes take deadlines
	<-p.drained
	closeAll(p.output)
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // nothing is buffered
	}
}

// Shared returns a writer that many goroutines may use. If w is nil, it discards.
func Shared(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return &sharedWriter{to: w}
}

type sharedWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *sharedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(p)
}
