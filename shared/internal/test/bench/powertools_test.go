package bench

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/settings"
)

// startPowertools returns a function that measures the CPU that a warm Node
// process spends on each message of the event, in microseconds.
func startPowertools(b *testing.B, event []byte) func() float64 {
	file := filepath.Join(b.TempDir(), "event.json")
	require.NoError(b, os.WriteFile(file, event, 0o600))
	node := exec.CommandContext(b.Context(), testtool.Require(b, "powertools"), "testdata/powertools/cpu.cjs", file)
	node.Stderr = os.Stderr
	in, err := node.StdinPipe()
	require.NoError(b, err)
	out, err := node.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, node.Start())
	b.Cleanup(func() { _ = node.Wait() }) // the end of the context kills it

	measure := func() float64 {
		_, err := fmt.Fprintln(in, invocations)
		require.NoError(b, err)
		var microseconds, items int
		_, err = fmt.Fscanln(out, &microseconds, &items)
		require.NoError(b, err)
		require.Equal(b, invocations*batchSize*10, items)
		return float64(microseconds) / (invocations * batchSize)
	}
	measure() // so that its compiler has finished
	return measure
}

const emulatorPackage = "github.com/aws/aws-lambda-runtime-interface-emulator/cmd/aws-lambda-rie"

func BenchmarkColdStart(b *testing.B) {
	emulator := build(b, emulatorPackage)
	siding := build(b, consumerPackage)
	runtime, err := filepath.Abs("testdata/powertools/runtime.cjs")
	require.NoError(b, err)
	node := testtool.Require(b, "powertools")

	var sidings, peers []float64
	for b.Loop() {
		sidings, peers = append(sidings, coldStart(b, emulator, siding)), append(peers, coldStart(b, emulator, node, runtime))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(sidings), "siding-ms")
	b.ReportMetric(median(peers), "powertools-ms")
	b.ReportMetric(median(sidings)/median(peers), "siding/powertools")
}

// coldStart returns the milliseconds that a first invocation takes, in which
// the emulator starts the function's process.
func coldStart(b *testing.B, emulator string, function ...string) float64 {
	address := freeAddress(b)
	cmd := exec.Command(emulator, append([]string{"--runtime-interface-emulator-address", address, "--runtime-api-address", freeAddress(b)}, function...)...)
	s := settings.Consumer{Name: "orders", Handling: settings.DefaultHandling()}
	cmd.Env = append(cmd.Environ(), settings.EnvSettings+"="+string(mustJSON(s)))
	require.NoError(b, cmd.Start())
	defer func() {
		// On this signal it stops the function too.
		require.NoError(b, cmd.Process.Signal(syscall.SIGTERM))
		_ = cmd.Wait()
	}()
	require.Eventually(b, func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	}, 10*time.Second, 5*time.Millisecond)

	event := ordersEvent()
	began := time.Now()
	response, err := http.Post("http://"+address+"/2015-03-31/functions/function/invocations", "application/json", bytes.NewReader(event))
	require.NoError(b, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	took := time.Since(began)
	require.NoError(b, err)
	require.Equal(b, `{"batchItemFailures":[]}`, strings.TrimSpace(string(answer)))
	return took.Seconds() * 1000
}

func freeAddress(b *testing.B) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	defer listener.Close()
	return listener.Addr().String()
}
