package payments

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/cli"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/plan"
)

// call is the line of the example that a deploy replaces.
const call = `return p.post(ctx, "/charges", m.Body)`

// asCLI makes the test binary run as the siding command.
const asCLI = "SIDING_TEST_AS_CLI"

const patience, poll = 5 * time.Minute, 500 * time.Millisecond

func TestMain(m *testing.M) {
	if os.Getenv(asCLI) != "" {
		cli.Main()
	}
	m.Run()
}

type counts map[string]map[string]int

// shop is the running example. Its handler is a copy, which a deploy edits.
type shop struct {
	testing.TB
	provider, endpoint, source, handler string
	rebuilt                             chan struct{}
	// want is what the provider should end up with.
	want counts
}

func TestTheExampleHasTheLineThatADeployReplaces(t *testing.T) {
	source, err := os.ReadFile(filepath.Join(testtool.Root(t), "functions", "payments", "main.go"))
	require.NoError(t, err)
	assert.Contains(t, string(source), call)
}

// This checks and does not measure. It is a benchmark because it takes a minute or two.
func BenchmarkEveryPaymentIsChargedOnce(b *testing.B) {
	s := open(b)

	s.request(http.MethodPut, "/mode/down")
	s.send("charge", "down-1", "down-2", "down-3", "down-1")
	s.await("HTTP 503", "status")
	s.request(http.MethodPut, "/mode/ok")
	s.send("refund", "down-1", "down-1")
	s.settle()

	s.request(http.MethodPut, "/mode/slow")
	s.send("charge", "slow-1", "slow-2", "slow-3", "slow-1")
	s.await("Client.Timeout", "groups", "--json")
	s.send("charge", "slow-4", "slow-5")
	s.request(http.MethodPut, "/mode/ok")
	s.settle()

	s.deploy(call, `if m.Body.ID != "crash" { panic("a bad deploy") }
		_ = p.post(ctx, "/charges", m.Body)
		go func() { panic("after the charge") }()
		select {}`)
	s.send("charge", "crash")
	s.await("after the charge", "groups", "--json")
	s.send("charge", "panic-1", "panic-2", "panic-3", "panic-4", "panic-5", "crash")
	s.await("a bad deploy", "groups", "--json")
	s.deploy(call, call)
	s.settle()

	s.send("charge", "down-1", "slow-1", "crash", "panic-1") // resends, whose refunds show that they are over
	s.send("refund", "slow-1", "crash", "panic-1")
	s.settle()
	b.Logf("the provider counts %v", s.counts())
}

func open(t testing.TB) *shop {
	root := testtool.Root(t)
	s := &shop{TB: t, want: counts{}, rebuilt: make(chan struct{}, 10)}
	binary := filepath.Join(t.TempDir(), "provider")
	out, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, filepath.Join(root, "functions", "payments-provider")).CombinedOutput()
	require.NoError(t, err, "%s", out)
	provider := exec.CommandContext(t.Context(), binary, "--listen", "127.0.0.1:0")
	stdout, err := provider.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, provider.Start())
	t.Cleanup(func() { _ = provider.Wait() })
	_, err = fmt.Fscanf(bufio.NewReader(stdout), "ready %s\n", &s.provider)
	require.NoError(t, err)

	// The copy must be in the module. Its underscore hides it from ./...
	dir, err := os.MkdirTemp(filepath.Join(root, "shared", "internal", "test", "payments"), "_copy")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	read := func(path string) string {
		data, err := os.ReadFile(filepath.Join(root, path))
		require.NoError(t, err)
		return string(data)
	}
	s.source, s.handler = read("functions/payments/main.go"), filepath.Join(dir, "main.go")
	require.NoError(t, os.WriteFile(s.handler, []byte(s.source), 0o600))
	stage := strings.NewReplacer("./functions/payments", "."+strings.TrimPrefix(dir, root), "http://127.0.0.1:8099", s.provider).Replace(read("infra/stages/payments.yaml"))
	p, err := plan.Parse("payments", "payments.yaml", []byte(stage))
	require.NoError(t, err)

	stack, err := local.Start(t.Context(), local.Options{Plan: p, Dir: root, Logs: io.Discard, Progress: progress{s}})
	require.NoError(t, err)
	var watching sync.WaitGroup
	watching.Go(func() { assert.NoError(t, stack.Watch(t.Context())) })
	t.Cleanup(func() {
		watching.Wait()
		assert.NoError(t, stack.Close())
	})
	s.endpoint = stack.Endpoint()
	return s
}

// progress signals each rebuild.
type progress struct{ *shop }

func (p progress) Write(line []byte) (int, error) {
	if strings.HasPrefix(string(line), "rebuilt") {
		p.rebuilt <- struct{}{}
	}
	return p.Output().Write(line)
}

func (s *shop) deploy(old, replacement string) {
	require.Contains(s, s.source, old)
	require.NoError(s, os.WriteFile(s.handler, []byte(strings.Replace(s.source, old, replacement, 1)), 0o600))
	select {
	case <-s.rebuilt:
	case <-time.After(patience):
		s.Fatal("the handler was not rebuilt")
	}
}

func (s *shop) siding(stdin string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	command := exec.CommandContext(ctx, os.Args[0], append(args, "--stage", "payments", "--endpoint", s.endpoint)...)
	command.Env = append(os.Environ(), asCLI+"=1", "AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_REGION=us-east-1")
	command.Stdin = strings.NewReader(stdin)
	out, err := command.CombinedOutput()
	return string(out), err
}

func (s *shop) send(kind string, ids ...string) {
	for _, id := range ids {
		out, err := s.siding(fmt.Sprintf(`{"type":%q,"payment_id":%q,"cents":500}`, kind, id), "send", "payments", "--key", id)
		require.NoError(s, err, out)
		if s.want[id] == nil {
			s.want[id] = map[string]int{}
		}
		s.want[id][kind+"s"] = 1
	}
}

// until calls done until it returns true. Its text describes a failure.
func (s *shop) until(done func() (bool, string)) {
	for began := time.Now(); ; time.Sleep(poll) {
		ok, text := done()
		if ok {
			return
		}
		require.Less(s, time.Since(began), patience, text)
	}
}

func (s *shop) await(text string, args ...string) {
	s.until(func() (bool, string) {
		out, _ := s.siding("", args...)
		return strings.Contains(out, text), out
	})
}

func (s *shop) request(method, path string) []byte {
	request, err := http.NewRequestWithContext(s.Context(), method, s.provider+path, nil)
	require.NoError(s, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(s, err)
	return body
}

// counts returns the provider's, and fails the test if it did anything twice.
func (s *shop) counts() (got counts) {
	require.NoError(s, json.Unmarshal(s.request(http.MethodGet, "/payments"), &got))
	for id, count := range got {
		require.LessOrEqual(s, max(count["charges"], count["refunds"]), 1, id)
	}
	return got
}

var (
	letterID = regexp.MustCompile(`(?m)^\{.*?"id":"([^"]+)"`)
	shown    = regexp.MustCompile(`(?s)"type":"(\w+)","payment_id":"([^"]+)".*If it took effect: siding ([^\n]+).*If it did not: siding ([^\n]+)`)
)

// settle does what `siding show` says for each open letter, until none is left and every payment is made.
func (s *shop) settle() {
	s.until(func() (bool, string) {
		listed, err := s.siding("", "ls", "--status", "open", "--json")
		require.NoError(s, err, listed)
		open := letterID.FindAllStringSubmatch(listed, -1)
		for _, id := range open {
			text, _ := s.siding("", "show", id[1])
			found := shown.FindStringSubmatch(text)
			require.NotNil(s, found, text)
			kind, payment, step := found[1], found[2], found[3]
			if s.counts()[payment][kind+"s"] == 0 {
				step = found[4]
			}
			out, err := s.siding("", append(strings.Fields(step), "--yes")...) // if it fails, the letter is still open
			s.Logf("%s: siding %s: %v\n%s", payment, step, err, out)
		}
		got := s.counts()
		return len(open) == 0 && assert.ObjectsAreEqual(s.want, got), fmt.Sprint(got, listed)
	})
}
