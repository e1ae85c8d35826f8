package consumer_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/supervisor"
	"github.com/siding-dlq/siding/shared/internal/test/runtimeapi"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	envAtStart = "TEST_AT_START"
	envLog     = "TEST_LOG"
	secret     = "of Ann Example"
	noFailures = `{"batchItemFailures":[]}`
	// crashNow, added to the log's path, names the file that a "later" message's crash waits for.
	crashNow = ".crash"
)

// startUp is the part of a real process's main that comes before Start.
func startUp() {
	log.Print("main has begun")
	switch os.Getenv(envAtStart) {
	case "panic":
		panic("no configuration")
	case "second fails":
		if logged, _ := os.ReadFile(os.Getenv(envLog)); strings.Count(string(logged), "main has begun") == 2 {
			log.Fatal("no database")
		}
	case "trap":
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGTERM)
		go func() {
			log.Print("got ", <-signals)
			os.Exit(0)
		}()
	}
}

func panicInBilling()  { panic("card " + secret + strings.Repeat(" and more", 20000)) }
func panicInShipping() { panic("card " + secret + strings.Repeat(" and more", 20000)) }
func recurse(n int) int {
	if n < 0 {
		return 0
	}
	return recurse(n+1) + 1
}

func waitForFile(path string) {
	for _, err := os.Stat(path); err != nil; _, err = os.Stat(path) {
		time.Sleep(10 * time.Millisecond)
	}
}

// misbehave ends a real process in the way that a body names.
func misbehave(m raw) {
	fmt.Println("run of", m.ID)
	switch m.Raw {
	case "exit":
		os.Exit(0)
	case "log.Fatal":
		log.Fatal("giving up")
	case "kill":
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	case "billing":
		go panicInBilling()
	case "shipping":
		go panicInShipping()
	case "overflow":
		fmt.Println(recurse(0))
	case "unlock":
		new(sync.Mutex).Unlock() // a fatal error, like a concurrent map write, but a certain one
	case "later":
		go func() {
			waitForFile(os.Getenv(envLog) + crashNow)
			panicInBilling()
		}()
		return
	default:
		time.Sleep(20 * time.Millisecond)
		return
	}
	time.Sleep(time.Hour)
}

// realFunction is a consumer in real processes, with one attempt for each message.
type realFunction struct {
	*runtimeapi.Function
	logPath string
	mu      sync.Mutex
	letters map[string]letter.Letter
}

func startFunction(t *testing.T, timeout time.Duration, env ...string) *realFunction {
	s := settings.Consumer{Name: "c", Stage: settings.Stage{Table: "table"}, Handling: settings.DefaultHandling()}
	s.Handling.Timeout, s.Handling.Retry.Attempts = timeout, 1
	s.Queues.Source.URL, s.Queues.DLQ.URL = "source", "dlq"
	text, err := json.Marshal(s)
	require.NoError(t, err)

	f := &realFunction{logPath: filepath.Join(t.TempDir(), "log"), letters: map[string]letter.Letter{}}
	output, err := os.OpenFile(f.logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(t, err)
	defer output.Close()
	cmd := function(t, append(env, settings.EnvSettings+"="+string(text), "AWS_LAMBDA_FUNCTION_MEMORY_SIZE=128", envLog+"="+f.logPath)...)
	cmd.Stdout, cmd.Stderr = output, output
	f.Function = runtimeapi.Start(t, cmd, http.HandlerFunc(f.acceptLetters))
	return f
}

func (f *realFunction) acceptLetters(w http.ResponseWriter, r *http.Request) {
	var call struct {
		Entries []struct{ Id, MessageBody string }
	}
	body, _ := io.ReadAll(r.Body)
	_ = json.Unmarshal(body, &call)
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range call.Entries {
		if l, err := letter.Parse([]byte(e.MessageBody)); err == nil {
			f.letters[l.ID] = l
		}
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"Successful": call.Entries})
}

func (f *realFunction) log(t *testing.T) string {
	text, err := os.ReadFile(f.logPath)
	require.NoError(t, err)
	return string(text)
}

func (f *realFunction) waitForExit(t *testing.T) {
	select {
	case <-f.Exited:
	case <-time.After(time.Minute):
		t.Fatal("the function lives on")
	}
}

// batchOf returns an event whose messages have their bodies as ids.
func batchOf(bodies ...string) []byte {
	var records []string
	for _, body := range bodies {
		records = append(records, fmt.Sprintf(`{"eventSource":"aws:sqs","eventSourceARN":"source","messageId":%q,"receiptHandle":"r","body":%[1]q}`, body))
	}
	return []byte(`{"Records":[` + strings.Join(records, ",") + `]}`)
}

func TestEveryKindOfCrashIsTracedToItsMessage(t *testing.T) {
	t.Parallel()
	f := startFunction(t, time.Minute)
	causes := map[string]string{}
	for body, want := range map[string]struct{ text, place string }{
		"exit":      {"exit status 0", ""},
		"log.Fatal": {"exit status 1", ""},
		"kill":      {"signal: killed", ""},
		"billing":   {"panic: card " + secret, "panicInBilling"},
		"shipping":  {"panic: card " + secret, "panicInShipping"},
		"overflow":  {"fatal error: stack overflow", "recurse"},
		"unlock":    {"fatal error: sync: unlock of unlocked mutex", "misbehave"},
	} {
		healthy := "beside " + body
		require.JSONEq(t, noFailures, string(f.Invoke(t, batchOf(healthy+" 1", body, healthy+" 2"))), body)
		l := f.letters[body]
		assert.Equal(t, []any{letter.Crashed, 1}, []any{l.Reason, l.Attempts}, body)
		assert.Contains(t, l.Error, want.text)
		assert.Contains(t, l.Stack, want.place)
		assert.Contains(t, l.Cause, want.place)
		assert.LessOrEqual(t, strings.Count(f.log(t), "run of "+healthy+" 1"), 2)
		causes[body] = l.CauseID
	}
	assert.Len(t, f.letters, len(causes))
	assert.NotEqual(t, causes["billing"], causes["shipping"])

	logged := f.log(t)
	assert.Contains(t, logged, `"msg":"worker crashed"`)
	assert.Contains(t, logged, "giving up", "what the handler writes to standard error is logged")
	assert.NotContains(t, logged, secret)
}

func TestMainRunsOnlyInTheWorker(t *testing.T) {
	t.Parallel()
	f := startFunction(t, time.Minute)
	assert.JSONEq(t, noFailures, string(f.Invoke(t, batchOf("ok"))))
	assert.Equal(t, 1, strings.Count(f.log(t), "main has begun"))
}

func TestAHungHandlerIsStoppedByReplacingTheWorker(t *testing.T) {
	t.Parallel()
	f := startFunction(t, 50*time.Millisecond)
	assert.JSONEq(t, noFailures, string(f.Invoke(t, batchOf("hang"))))
	assert.Equal(t, letter.Timeout, f.letters["hang"].Reason)
	assert.Contains(t, f.letters["hang"].Stack, "start_test.go")
	assert.Equal(t, 2, strings.Count(f.log(t), "main has begun"))
	assert.NotContains(t, f.log(t), "worker crashed")
	assert.JSONEq(t, noFailures, string(f.Invoke(t, batchOf("reject"))), "the new worker takes later events too")
}

func TestACrashAtStartEndsTheFunction(t *testing.T) {
	t.Parallel()
	f := startFunction(t, time.Minute, envAtStart+"=panic")
	f.waitForExit(t)
	assert.Zero(t, f.Polls.Load())
	assert.Equal(t, 1, strings.Count(f.log(t), "panic: no configuration"))
}

func TestAWorkerThatFailsToStartDoesNotHideTheCrashBeforeIt(t *testing.T) {
	t.Parallel()
	f := startFunction(t, time.Minute, envAtStart+"=second fails")
	assert.JSONEq(t, noFailures, string(f.Invoke(t, batchOf("billing"))))
	assert.Contains(t, f.log(t), "a new worker ended as it started (exit status 1)")
	require.NotEmpty(t, f.letters["billing"].History)
	for _, run := range f.letters["billing"].History {
		assert.Contains(t, run.Error, "panic: card")
	}
}

func TestACrashBetweenInvocationsEndsTheFunction(t *testing.T) {
	t.Parallel()
	f := startFunction(t, time.Minute)
	f.Invoke(t, batchOf("later"))
	require.Eventually(t, func() bool { return f.Polls.Load() == 2 }, time.Minute, 10*time.Millisecond, "it asks for the next event")
	require.NoError(t, os.WriteFile(f.logPath+crashNow, nil, 0o600))
	f.waitForExit(t)
	assert.Contains(t, f.log(t), "panicInBilling")
	assert.NotContains(t, f.log(t), secret)
}

func TestSIGTERMReachesTheWorker(t *testing.T) {
	t.Parallel()
	f := startFunction(t, time.Minute, envAtStart+"=trap")
	f.Invoke(t, batchOf("ok"))
	require.NoError(t, f.Process.Signal(syscall.SIGTERM))
	f.waitForExit(t)
	assert.Contains(t, f.log(t), "got terminated")
}

func TestAFunctionWorksWithNoSupervisor(t *testing.T) {
	t.Parallel()
	f := startFunction(t, time.Minute, supervisor.EnvOff+"=1")
	assert.JSONEq(t, noFailures, string(f.Invoke(t, batchOf("ok", "reject"))))
	assert.Equal(t, letter.Rejected, f.letters["reject"].Reason)
}
