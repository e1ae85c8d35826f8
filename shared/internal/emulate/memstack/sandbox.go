package memstack

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/plan"
)

// ErrCrashed is the error of an invocation whose process ended.
var ErrCrashed = errors.New("the process ended")

// Process simulates an operating system process. Once it is killed, none of
// the calls made under its context has any effect.
type Process struct {
	// Number counts its sandbox's processes, from 1.
	Number   int64
	lifetime context.Context
	kill     context.CancelFunc
}

type processKey struct{}

// NewProcess returns a live process.
func NewProcess() *Process {
	p := &Process{}
	p.lifetime, p.kill = context.WithCancel(context.Background())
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

// Kill ends the process.
func (p *Process) Kill() { p.kill() }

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

// Program is a function's code in one process.
type Program interface {
	Invoke(ctx context.Context, payload []byte) ([]byte, error)
}

// Sandbox is one of a function's execution environments. It takes one
// invocation at a time, and starts a new process when the last has ended.
type Sandbox struct {
	stage    *Stage
	function plan.Function
	start    func(awsdeps.Deps) Program

	// Exit, if set, is called with a process that has answered and must now exit.
	// It must kill the process, and may do so later.
	Exit func(*Process)

	exiting bool
	program Program
	process atomic.Pointer[Process]
}

// Invoke calls the function as Lambda would.
func (s *Sandbox) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	ctx, err := s.joinChain(ctx, payload)
	if err != nil {
		return nil, err
	}
	p := s.process.Load()
	if p == nil || !p.Alive() || s.exiting {
		next := NewProcess()
		if next.Number = 1; p != nil {
			next.Number += p.Number
		}
		deps := s.stage.Deps
		deps.Output = processOutput{next, s.stage}
		p, s.program, s.exiting = next, s.start(deps), false
		s.process.Store(p)
	}
	ctx, cancel := context.WithTimeout(p.Own(ctx), s.function.Timeout)
	defer cancel()
	stopTimeout := context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			p.Kill()
		}
	})
	defer stopTimeout()

	response, err := s.program.Invoke(ctx, payload)
	if !p.Alive() {
		return nil, ErrCrashed
	}
	if e, ok := s.program.(interface{ MustExit() bool }); ok && e.MustExit() {
		if s.exiting = true; s.Exit == nil {
			p.Kill()
		} else {
			s.Exit(p)
		}
	}
	return response, err
}

// Recycle ends the current process, as a deploy does.
func (s *Sandbox) Recycle() {
	if p := s.process.Load(); p != nil {
		p.Kill()
	}
}
