package lambda

import (
	"context"
	"io"
	"slices"
	"sync"
)

// Pool runs one function. Like Lambda, it starts a new environment only when all existing
// ones are busy, and it replaces an environment whose process has died.
type Pool struct {
	program string
	logs    io.Writer

	// slots holds a token for each invocation under way.
	slots chan struct{}
	// lifetime ends on Close.
	lifetime context.Context
	cancel   context.CancelFunc

	mu sync.Mutex
	// version is what new environments run.
	version *version
	idle    []*emulator
	// current are the environments, idle or not, that may take another invocation.
	current []*emulator
}

// version is one build of a function, with the invocations that began while it was the latest.
type version struct {
	function    Function
	invocations sync.WaitGroup
}

// NewPool returns a pool of at most size environments. The function's output goes to logs,
// one whole line in each write. Many goroutines may write to logs at once.
func NewPool(runtimeEmulator Binary, f Function, size int, logs io.Writer) *Pool {
	lifetime, cancel := context.WithCancel(context.Background())
	return &Pool{version: &version{function: f}, program: runtimeEmulator.Path, logs: logs, slots: make(chan struct{}, size), lifetime: lifetime, cancel: cancel}
}

// Invoke runs the function on one event, waiting for a free environment. The
// error is a *FunctionError if the fault was the function's.
func (p *Pool) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	return p.invoke(ctx, payload, p.popNewest)
}

// InvokeInTurn is like Invoke, but rotates through the environments, and uses at least two. Lambda does
// not keep a Kafka partition on one environment, and rotating exposes any code that assumes it does.
func (p *Pool) InvokeInTurn(ctx context.Context, payload []byte) ([]byte, error) {
	return p.invoke(ctx, payload, p.popOldest)
}

// invoke runs the event in the idle environment that pop returns, or else in a new one.
func (p *Pool) invoke(ctx context.Context, payload []byte, pop func() *emulator) ([]byte, error) {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-p.lifetime.Done():
		return nil, p.lifetime.Err()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.lifetime, cancel)()

	p.mu.Lock()
	v := p.version
	v.invocations.Add(1)
	p.mu.Unlock()
	defer v.invocations.Done()

	e, err := p.take(ctx, v, pop)
	if err != nil {
		return nil, err
	}
	response, reusable, err := e.invoke(ctx, payload)
	if !reusable || !p.keep(e) {
		e.stop()
	}
	return response, err
}

// keep makes e idle, unless it was replaced while it ran.
func (p *Pool) keep(e *emulator) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.current, e) {
		return false
	}
	p.idle = append(p.idle, e)
	return true
}

func (p *Pool) take(ctx context.Context, v *version, pop func() *emulator) (*emulator, error) {
	for e := pop(); e != nil; e = pop() {
		if e.alive() && e.functionAlive() {
			return e, nil
		}
		e.stop()
	}
	e, err := startEmulator(ctx, p.program, v.function, p.logs)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if v == p.version { // if the version was swapped while e started, e runs only this invocation
		p.current = append(slices.DeleteFunc(p.current, func(e *emulator) bool { return !e.alive() }), e)
	}
	return e, nil
}

// Environments returns the running environments, oldest first.
func (p *Pool) Environments() (running []Environment) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range p.current {
		if e.alive() {
			running = append(running, Environment{PID: e.process.pid, Invocations: int(e.invocations.Load()), Busy: !slices.Contains(p.idle, e), emulator: e})
		}
	}
	return running
}

// Replace makes later invocations use new environments. It returns once the old environments
// have finished their invocations and exited.
func (p *Pool) Replace() { p.Swap(p.Function())() }

// Function returns what the pool runs now.
func (p *Pool) Function() Function {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.version.function
}

// Swap makes every later invocation run f, in a new environment. Invocations already under way are left
// to finish. The returned function waits until they have finished and their environments have exited.
func (p *Pool) Swap(f Function) (wait func()) {
	p.mu.Lock()
	idle, busy, old := p.idle, p.current, p.version
	p.idle, p.current, p.version = nil, nil, &version{function: f}
	p.mu.Unlock()
	for _, e := range idle {
		e.stop()
	}
	return func() {
		old.invocations.Wait()
		for _, e := range busy {
			<-e.process.Exited()
		}
	}
}

// popOldest takes the environment that has been idle longest. If the pool has only one
// environment and room for a second, popOldest returns nil, so that the caller starts the second.
func (p *Pool) popOldest() *emulator {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 || len(p.current) < min(2, cap(p.slots)) {
		return nil
	}
	e := p.idle[0]
	p.idle = p.idle[1:]
	return e
}

// popNewest takes the environment that became idle last.
func (p *Pool) popNewest() *emulator {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return nil
	}
	e := p.idle[last]
	p.idle = p.idle[:last]
	return e
}

// Close ends the invocations under way and every process. Call it once.
func (p *Pool) Close() {
	p.cancel()
	for range cap(p.slots) {
		p.slots <- struct{}{}
	}
	p.Replace() // with every slot taken, it stops all environments and none can start
}
