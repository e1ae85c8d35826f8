package memstack

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/plan"
)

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
	// Supervised emulates package supervisor: if a process exits, a new process finishes its
	// invocation. It is true by default for a consumer's sandbox.
	Supervised bool

	program Program
	process atomic.Pointer[Process]
}

// requests numbers the invocations of all sandboxes.
var requests atomic.Int64

// Invoke calls the function as Lambda would.
func (s *Sandbox) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	ctx, err := s.joinChain(ctx, payload)
	if err != nil {
		return nil, err
	}
	ctx = lambdacontext.NewContext(ctx, &lambdacontext.LambdaContext{AwsRequestID: fmt.Sprint("request-", requests.Add(1))})
	ctx, cancel := context.WithTimeout(ctx, s.function.Timeout)
	defer cancel()
	stopTimeout := context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			s.Recycle()
		}
	})
	defer stopTimeout()

	for j := (journal{slots: &sync.Map{}, times: new([2]atomic.Int64)}); ctx.Err() == nil; j.restarts++ {
		j.process = s.liveProcess()
		own := j.process.Own(ctx)
		if s.Supervised {
			own = context.WithValue(own, journalKey{}, j)
		}
		response, err := s.program.Invoke(own, payload)
		if errors.Is(err, engine.ErrMustExit) {
			j.process.kill(err)
		}
		end := context.Cause(j.process.lifetime)
		switch crash, crashed := errors.AsType[*exit](end); {
		case end == nil:
			return response, err
		case !s.Supervised || errors.Is(end, ErrCrashed):
			return nil, ErrCrashed
		case crashed:
			j.lastCrash = *crash
		default:
			j.lastCrash = exit{}
		}
	}
	return nil, ErrCrashed
}

// liveProcess returns the current process, or starts a new one if that has ended.
func (s *Sandbox) liveProcess() *Process {
	last := s.process.Load()
	if last != nil && last.Alive() {
		return last
	}
	p := NewProcess()
	if p.Number = 1; last != nil {
		p.Number += last.Number
	}
	deps := s.stage.Deps
	deps.Output = processOutput{p, s.stage}
	s.program = s.start(deps)
	s.process.Store(p)
	return p
}

// Recycle ends the sandbox's process, as a deploy does.
func (s *Sandbox) Recycle() {
	if p := s.process.Load(); p != nil {
		p.Kill()
	}
}

// journal is one process's view of an invocation's engine.Journal.
type journal struct {
	process   *Process
	slots     *sync.Map // of slot, by index
	times     *[2]atomic.Int64
	restarts  int
	lastCrash exit
}

type journalKey struct{}

type slot struct {
	code   uint8
	detail []byte
}

func (j journal) Restarts() int                      { return j.restarts }
func (j journal) Times() (_, _ *atomic.Int64)        { return &j.times[0], &j.times[1] }
func (j journal) LastCrash() (status, report string) { return j.lastCrash.status, j.lastCrash.report }

func (j journal) Load(index int) (code uint8, detail []byte) {
	stored, _ := j.slots.Load(index)
	s, _ := stored.(slot)
	return s.code, s.detail
}

func (j journal) Store(index int, code uint8, detail []byte) {
	if detail == nil {
		_, detail = j.Load(index)
	}
	if j.process.Alive() {
		j.slots.Store(index, slot{code, detail})
	}
}

// consumerProgram is an engine as a Program.
type consumerProgram struct{ engine *engine.Engine }

func (c consumerProgram) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	j, _ := ctx.Value(journalKey{}).(engine.Journal)
	return c.engine.Invoke(ctx, payload, j)
}
