package bench

import (
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/supervisor"
	"github.com/siding-dlq/siding/shared/internal/test/runtimeapi"
	"github.com/siding-dlq/siding/shared/settings"
)

const consumerPackage = "./shared/internal/test/bench/testdata/siding"

// The values of supervisor.EnvOff.
const supervised, unsupervised = "", "1"

// realConsumer is a consumer of 128 MB in processes of its own.
type realConsumer struct {
	*runtimeapi.Function
	b   *testing.B
	cmd *exec.Cmd
}

func startConsumer(b *testing.B, binary, mode string) realConsumer {
	s := settings.Consumer{Name: "orders", Handling: settings.DefaultHandling()}
	cmd := exec.CommandContext(b.Context(), binary)
	cmd.Env = []string{settings.EnvSettings + "=" + string(mustJSON(s)), "AWS_LAMBDA_FUNCTION_MEMORY_SIZE=128", supervisor.EnvOff + "=" + mode}
	return realConsumer{runtimeapi.Start(b, cmd, http.NotFoundHandler()), b, cmd}
}

func (c realConsumer) handle(event []byte) {
	require.JSONEq(c.b, `{"batchItemFailures":[]}`, string(c.Invoke(c.b, event)))
}

// stop returns the microseconds of CPU that the consumer used in its life. A
// supervisor's count includes its worker's, since it has waited for it.
func (c realConsumer) stop() float64 {
	require.NoError(c.b, c.Process.Signal(syscall.SIGTERM))
	<-c.Exited
	return float64((c.cmd.ProcessState.UserTime() + c.cmd.ProcessState.SystemTime()).Microseconds())
}

func BenchmarkSupervisorCPU(b *testing.B) {
	const invocations = 1000 // enough to make the start negligible
	binary, event := build(b, consumerPackage), ordersEvent()
	var withs, withouts, ratios []float64
	for b.Loop() {
		both, single := startConsumer(b, binary, supervised), startConsumer(b, binary, unsupervised)
		for range invocations { // in turns, so that both meet the same noise
			both.handle(event)
			single.handle(event)
		}
		with, without := both.stop()/(invocations*batchSize), single.stop()/(invocations*batchSize)
		withs, withouts, ratios = append(withs, with), append(withouts, without), append(ratios, with/without)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(withs), "with-µs/msg")
	b.ReportMetric(median(withouts), "without-µs/msg")
	b.ReportMetric(median(ratios), "with/without")
}

func BenchmarkSupervisorColdStart(b *testing.B) {
	emulator, binary := build(b, emulatorPackage), build(b, consumerPackage)
	took := map[string][]float64{}
	for b.Loop() {
		for range 10 {
			for _, mode := range []string{supervised, unsupervised} {
				b.Setenv(supervisor.EnvOff, mode)
				took[mode] = append(took[mode], coldStart(b, emulator, binary))
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(took[supervised]), "with-ms")
	b.ReportMetric(median(took[unsupervised]), "without-ms")
	b.ReportMetric(median(took[supervised])-median(took[unsupervised]), "extra-ms")
}

// BenchmarkSupervisorMemory adds the supervisor's private pages to the worker's peak,
// which already has the pages that they share: the binary and the journal.
func BenchmarkSupervisorMemory(b *testing.B) {
	binary, event := build(b, consumerPackage), eventOfOrders(6*megabyte*batchSize/len(ordersEvent()))
	both, single := startConsumer(b, binary, supervised), startConsumer(b, binary, unsupervised)
	for b.Loop() {
		for range 5 {
			both.handle(event)
			single.handle(event)
		}
	}
	pid := both.Process.Pid
	worker, err := strconv.Atoi(strings.TrimSpace(procFile(b, pid, "task/"+strconv.Itoa(pid)+"/children")))
	require.NoError(b, err)
	private := procMegabytes(b, pid, "smaps_rollup", "Private_Dirty") + procMegabytes(b, pid, "smaps_rollup", "Private_Clean")
	total := private + procMegabytes(b, worker, "status", "VmHWM")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(event))/megabyte, "event-MB")
	b.ReportMetric(private, "supervisor-MB")
	b.ReportMetric(total, "with-peak-MB")
	b.ReportMetric(procMegabytes(b, single.Process.Pid, "status", "VmHWM"), "without-peak-MB")
	assert.Less(b, total, 128.0)
}
