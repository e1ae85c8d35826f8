// Package measure runs programs for the benchmarks, and reports their time, CPU, memory and calls.
package measure

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/test/testtool"
)

// CLI builds the siding command, and returns its path. If BENCH_SIDING names another build, such as
// an earlier release's, it returns that.
func CLI(b *testing.B) string {
	if other := os.Getenv("BENCH_SIDING"); other != "" {
		return other
	}
	siding := filepath.Join(b.TempDir(), "siding")
	build := exec.CommandContext(b.Context(), "go", "build", "-o", siding, "./scripts/siding")
	build.Dir, build.Stderr = testtool.Root(b), os.Stderr
	require.NoError(b, build.Run())
	return siding
}

// Cost is what one or more runs used. CPU includes the program's child processes, but PeakMB does not.
type Cost struct {
	Wall, CPU time.Duration
	PeakMB    float64
}

// Add adds the cost of another run.
func (c *Cost) Add(other Cost) {
	*c = Cost{c.Wall + other.Wall, c.CPU + other.CPU, max(c.PeakMB, other.PeakMB)}
}

// Run runs a program, which must succeed.
func Run(b *testing.B, cmd *exec.Cmd) Cost {
	began := time.Now()
	cost := start(b, cmd)()
	cost.Wall = time.Since(began)
	return cost
}

// Serve starts a server program, calls use with its URL, and then interrupts it. The program's
// first line of output must end in the URL. The returned wall time covers only the start-up.
func Serve(b *testing.B, cmd *exec.Cmd, use func(url string)) (cost Cost) {
	stdout, err := cmd.StdoutPipe()
	require.NoError(b, err)
	began, wait := time.Now(), start(b, cmd)
	line, _ := bufio.NewReader(stdout).ReadString('\n') // wait reports why there is none
	ready := time.Since(began)
	defer func() {
		_ = cmd.Process.Signal(os.Interrupt) // it may have failed already
		cost = wait()
		cost.Wall = ready
	}()
	if words := strings.Fields(line); len(words) > 0 {
		use(words[len(words)-1])
	}
	return cost
}

// start starts a program, and returns a function that waits for it to succeed.
func start(b *testing.B, cmd *exec.Cmd) (wait func() Cost) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	require.NoError(b, cmd.Start())
	peak := make(chan float64, 1)
	go func() { peak <- peakMB(cmd.Process.Pid) }()
	return func() Cost {
		require.NoError(b, cmd.Wait(), "%v: %s", cmd.Args, &stderr)
		return Cost{CPU: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), PeakMB: <-peak}
	}
}

// peakMB samples a process's peak memory until it ends. The figure from the wait system call
// is not used, because it would include the memory of this parent process.
func peakMB(pid int) (peak float64) {
	for ; ; time.Sleep(3 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, rest, _ := strings.Cut(string(status), "VmHWM:")
		var kibibytes float64
		if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
			return peak // it has ended, or this is not Linux
		}
		peak = max(peak, kibibytes*1024/1e6)
	}
}

// Output is a writer that keeps the end of a program's output, and counts its lines.
type Output struct {
	Lines int
	End   string
}

func (o *Output) Write(data []byte) (int, error) {
	const kept = 4096
	o.Lines += bytes.Count(data, []byte("\n"))
	o.End = o.End[max(0, len(o.End)-kept):] + string(data[max(0, len(data)-kept):])
	return len(data), nil
}
