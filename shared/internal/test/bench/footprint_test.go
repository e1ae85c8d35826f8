package bench

import (
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/test/runtimeapi"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

const megabyte = 1e6

func goCommand(t testing.TB, env []string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = testtool.Root(t), append(os.Environ(), env...), os.Stderr
	out, err := cmd.Output()
	require.NoError(t, err)
	return string(out)
}

func build(t testing.TB, pkg string, env ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "bootstrap")
	goCommand(t, append(env, "CGO_ENABLED=0"), "build", "-trimpath", "-ldflags=-s -w", "-tags=lambda.norpc", "-o", path, pkg)
	return path
}

func consumerMegabytes(t testing.TB) float64 {
	t.Helper()
	info, err := os.Stat(build(t, "./functions/orders", "GOOS=linux", "GOARCH=arm64"))
	require.NoError(t, err)
	return float64(info.Size()) / megabyte
}

func TestConsumerBinaryIsSmall(t *testing.T) {
	t.Parallel()
	assert.LessOrEqual(t, consumerMegabytes(t), 16.0)
}

func TestImportBoundaries(t *testing.T) {
	t.Parallel()
	linked := goCommand(t, nil, "list", "-deps", "./functions/...")
	require.Contains(t, linked, "shared/consumer\n")
	assert.Empty(t, regexp.MustCompile(`.*(cdk|jsii|cobra|kumo|emulator|kfake|yaml|shared/(local|plan|internal/(operator|emulate|test))).*`).FindAllString(linked, -1))

	// The example publishes too, and still needs no broker's client.
	consumers := goCommand(t, nil, "list", "-deps", "./functions/drill", "./functions/orders/...")
	assert.Empty(t, regexp.MustCompile(`.*(franz-go|amqp|service/ssm|service/kinesis).*`).FindAllString(consumers, -1))

	outsideInfra := goCommand(t, nil, "list", "-deps", "-test", "./functions/...", "./shared/...", "./scripts/...")
	assert.Empty(t, regexp.MustCompile(`.*(aws-cdk|jsii|constructs-go|siding/infra/[a-z]*cdk).*`).FindAllString(outsideInfra, -1))
}

func BenchmarkConsumerBinary(b *testing.B) {
	for b.Loop() {
		b.ReportMetric(consumerMegabytes(b), "MB")
	}
	b.ReportMetric(0, "ns/op")
}

func BenchmarkArchiverMemory(b *testing.B) {
	binary := build(b, "./functions/archiver")
	for _, bodyBytes := range []int{100, 5_000, 1_000_000} {
		b.Run(fmt.Sprintf("body=%d", bodyBytes), func(b *testing.B) {
			event := dlqEvent(b, bodyBytes)
			cmd := exec.CommandContext(b.Context(), binary)
			cmd.Env = []string{settings.EnvSettings + `={"stage":{"name":"bench","bucket":"archive"}}`, "AWS_LAMBDA_FUNCTION_MEMORY_SIZE=128"}
			f := runtimeapi.Start(b, cmd, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body) // an S3 that takes everything
			}))
			for b.Loop() {
				require.JSONEq(b, `{"batchItemFailures":[]}`, string(f.Invoke(b, event)))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(len(event))/megabyte, "event-MB")
			b.ReportMetric(procMegabytes(b, cmd.Process.Pid, "status", "VmHWM"), "peak-MB")
		})
	}
}

// dlqEvent returns at least 6 MB of letters whose bodies do not compress.
func dlqEvent(t testing.TB, bodyBytes int) []byte {
	random := rand.NewChaCha8([32]byte{})
	kind := "letter"
	var event events.SQSEvent
	for size := 0; size < 6*megabyte; {
		noise := make([]byte, bodyBytes*3/4)
		_, _ = random.Read(noise) // it never fails
		m := message.Message{ID: strconv.Itoa(size), Body: base64.StdEncoding.EncodeToString(noise)}
		line, err := letter.New("orders", m, letter.Rejected, letter.NewFailure("no", "", ""), time.Now()).Marshal()
		require.NoError(t, err)
		r := sqsRecord(size, settings.DLQName("bench", "orders", false), string(line))
		r.MessageAttributes["siding"] = events.SQSMessageAttribute{DataType: "String", StringValue: &kind}
		event.Records, size = append(event.Records, r), size+len(mustJSON(r))
	}
	return mustJSON(event)
}

// procFile reads one of a process's files in /proc.
func procFile(b *testing.B, pid int, name string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	if err != nil {
		b.Skip("SKIPPED: memory is read from Linux's /proc")
	}
	return string(text)
}

func procMegabytes(b *testing.B, pid int, file, field string) float64 {
	_, rest, found := strings.Cut(procFile(b, pid, file), "\n"+field+":")
	require.True(b, found, field)
	kibibytes, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	require.NoError(b, err)
	return kibibytes * 1024 / megabyte
}
