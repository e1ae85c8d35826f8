package lambda

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// functionScript is the shell script with which the emulator starts the function. The function has its own process group,
// so it needs its own watchdog. Its output goes to descriptor 3, so that it never mixes with the emulator's output.
const functionScript = watchdog + `echo $$ >"$` + envPIDFile + `"; unset ` + envTimeout + ` ` + envPIDFile + `; exec "./$0" >&3 2>&3 3>&- 4<&-`

// envTimeout tells the emulator the function's timeout. Real Lambda does not set it.
const envTimeout = "AWS_LAMBDA_FUNCTION_TIMEOUT"

// envPIDFile tells functionScript where to write the function's process id.
const envPIDFile = "SIDING_PID_FILE"

// startAttempts is more than 1 because another process may take a chosen port first.
const startAttempts = 3

var errEmulatorExited = errors.New("the runtime emulator exited as it started")

// emulator is one execution environment. It takes one invocation at a time.
type emulator struct {
	process *Process
	// addresses holds the address of the invoke API, and then the address of the runtime API.
	addresses [2]string
	transport *http.Transport
	// pidFile is the file that holds the function's process id. The process does not start until the first invocation.
	pidFile string

	invocations atomic.Int64
	// request holds the id of the latest invocation.
	request atomic.Value
}

// Environment is one of a function's execution environments, as it was when listed.
type Environment struct {
	// PID is the runtime emulator's process id. The function's process is the emulator's child,
	// and a consumer's worker is its grandchild.
	PID         int
	Invocations int
	Busy        bool

	emulator *emulator
}

// Kill ends the environment with SIGKILL, and returns the request id of the
// latest invocation that it was given.
func (e Environment) Kill() (requestID string) {
	e.emulator.process.kill()
	return e.RequestID()
}

// RequestID returns the id of the environment's latest invocation. Unlike the fields, it is always up to date.
func (e Environment) RequestID() string {
	id, _ := e.emulator.request.Load().(string)
	return id
}

func startEmulator(ctx context.Context, program string, f Function, logs io.Writer) (e *emulator, err error) {
	for range startAttempts {
		e = &emulator{transport: &http.Transport{}}
		if err = e.start(ctx, program, f, logs); err == nil {
			return e, nil
		}
		e.stop()
		if !errors.Is(err, errEmulatorExited) {
			break
		}
	}
	return nil, fmt.Errorf("start %s: %w", f.Name, err)
}

func (e *emulator) start(ctx context.Context, program string, f Function, logs io.Writer) (err error) {
	for i := range e.addresses {
		if e.addresses[i], err = claimAddress(ctx); err != nil {
			return err
		}
	}
	dir := filepath.Dir(f.Binary.Path)
	f.PIDFile = cmp.Or(f.PIDFile, filepath.Join(dir, e.addresses[0]+".pid"))
	e.pidFile = f.PIDFile
	e.process, err = launch(`exec "$@"`, dir, f.environment(), logs, program,
		"--log-level", "error", "--runtime-interface-emulator-address", e.addresses[0], "--runtime-api-address", e.addresses[1],
		shell, "-c", functionScript, bootstrap)
	if err != nil {
		return err
	}
	return cmp.Or(e.await(ctx, e.addresses[0]), e.await(ctx, e.addresses[1]))
}

func (e *emulator) await(ctx context.Context, address string) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-e.process.Exited():
			return errEmulatorExited
		case <-time.After(2 * time.Millisecond):
		}
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
			return conn.Close()
		}
	}
}

func (e *emulator) alive() bool {
	select {
	case <-e.process.Exited():
		return false
	default:
		return true
	}
}

// functionAlive reports whether an idle emulator's function is still running. If the
// function has died, the runtime emulator stays up but would fail the next invocation.
func (e *emulator) functionAlive() bool {
	text, _ := os.ReadFile(e.pidFile) // with no file there is no id
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	return err == nil && syscall.Kill(pid, 0) == nil
}

func (e *emulator) stop() {
	e.transport.CloseIdleConnections()
	if e.process != nil {
		e.process.Stop()
	}
	for _, address := range e.addresses {
		claimed.Delete(address)
	}
}

// claimed holds the addresses given to emulators. The emulator cannot report which port it bound, so this
// package picks the ports. Until a port is bound the system may offer it again, and this set catches that.
var claimed sync.Map

func claimAddress(ctx context.Context) (string, error) {
	for {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return "", err
		}
		address := listener.Addr().String()
		if err := listener.Close(); err != nil {
			return "", err
		}
		if _, taken := claimed.LoadOrStore(address, true); !taken {
			return address, nil
		}
	}
}
