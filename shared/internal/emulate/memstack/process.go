package memstack

import (
	"context"
	"errors"
	"fmt"
)

// ErrCrashed is the error of an invocation whose process ended.
var ErrCrashed = errors.New("the process ended")

// Process simulates an operating system process. Once it is killed, none of
// the calls made under its context has any effect.
type Process struct {
	// Number is 1 for a sandbox's first process, 2 for its second, and so on.
	Number   int64
	lifetime context.Context
	kill     context.CancelCauseFunc
}

type processKey struct{}

// NewProcess returns a live process.
func NewProcess() *Process {
	p := &Process{}
	p.lifetime, p.kill = context.WithCancelCause(context.Background())
	return p
}

// ProcessOf returns the process that ctx belongs to, or nil.
func ProcessOf(ctx context.Context) *Process {
	p, _ := ctx.Value(processKey{}).(*Process)
	return p
}

// Own returns a context that belongs to p.
func (p *Process) Own(ctx context.Context) context.Context {
	return context.WithValue(ctx, processKey{}, p)
}

// Kill ends the process together with its whole sandbox.
func (p *Process) Kill() { p.kill(ErrCrashed) }

// Exit ends the process but not its sandbox, as when a handler crashes. A supervisor then replaces the process.
func (p *Process) Exit() { p.kill(&exit{status: "exit status 1"}) }

// Panic is like Exit, but also leaves a panic report. The report blames the message at the given index in the batch.
func (p *Process) Panic(value string, index int) {
	const report = "panic: %s\n\ngoroutine 7 [running labels:{\"siding\": \"%d\"}]:\nmain.handle()\n\t/src/main.go:1 +0x1\n"
	p.kill(&exit{"exit status 2", fmt.Sprintf(report, value, index)})
}

// exit is how a process crashed.
type exit struct{ status, report string }

func (e *exit) Error() string { return e.status }

// Alive reports whether the process is still running.
func (p *Process) Alive() bool { return p.lifetime.Err() == nil }

// Ended is closed when the process ends.
func (p *Process) Ended() <-chan struct{} { return p.lifetime.Done() }

// processOutput is a process's log. It drops what is written after the process has ended.
type processOutput struct {
	process *Process
	stage   *Stage
}

func (w processOutput) Write(line []byte) (int, error) {
	if !w.process.Alive() {
		return len(line), nil
	}
	w.stage.outputMu.Lock()
	defer w.stage.outputMu.Unlock()
	return w.stage.Deps.Output.Write(line)
}
