package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
)

// shop is one consumer of testdata/shop, on a stack that has several.
type shop struct {
	t     *testing.T
	stack *local.Stack
	name  string
	// root has a folder for each consumer.
	root string
}

// openShops runs a consumer for each name, with those lines of stage file.
func openShops(t *testing.T, consumers map[string]string) shop {
	s, stage := shop{t: t, root: t.TempDir()}, "consumers:\n"
	for name, own := range consumers {
		folder := filepath.Join(s.root, name)
		require.NoError(t, os.Mkdir(folder, 0o700))
		stage += fmt.Sprintf("  %s: {handler: ./shared/internal/operator/cli/testdata/shop, environment: {FOLDER: %q}, %s}\n", name, folder, own)
	}
	p, err := plan.Parse(ops.LocalStage, "shops.yaml", []byte(stage))
	require.NoError(t, err)
	s.stack, err = local.Start(t.Context(), local.Options{Plan: p, Dir: testtool.Root(t), Progress: t.Output()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.stack.Close()) })
	return s
}

func (s shop) as(t *testing.T, name string) shop { return shop{t, s.stack, name, s.root} }

func (s shop) run(stdin string, args ...string) result {
	return siding(s.t, stdin, append(args, "--endpoint", s.stack.Endpoint())...)
}

// letters runs a verb on this consumer's letters.
func (s shop) letters(args ...string) result { return s.run("", append(args, "--consumer", s.name)...) }

func (s shop) list(filter ...string) []ops.Summary {
	return jsonLines[ops.Summary](s.t, s.letters(append([]string{"ls", "--json"}, filter...)...).done(s.t))
}

func (s shop) show(id string) ops.Letter {
	return jsonLines[ops.Letter](s.t, s.letters("show", id, "--json").done(s.t))[0]
}

func (s shop) await(what string, holds func() bool) {
	s.t.Helper()
	for began := time.Now(); !holds(); time.Sleep(100*time.Millisecond + time.Since(began)/10) {
		require.Less(s.t, time.Since(began), 5*time.Minute, what)
	}
}

func (s shop) awaitLetters(n int) (letters []ops.Summary) {
	s.t.Helper()
	s.await("the letters are archived", func() bool {
		letters = s.list()
		return len(letters) >= n
	})
	require.Len(s.t, letters, n)
	return letters
}

// fail sends orders 0 to n-1 under ten keys, and waits for their letters.
func (s shop) fail(n int) []ops.Summary {
	for key := range 10 {
		var lines strings.Builder
		for i := key; i < n; i += 10 {
			fmt.Fprintf(&lines, "{\"n\":%d}\n", i)
		}
		s.run(lines.String(), "send", s.name, "--lines", "--key", fmt.Sprint("key-", key), "--attr", "tenant=acme").done(s.t)
	}
	return s.awaitLetters(n)
}

func (s shop) fix() {
	require.NoError(s.t, os.WriteFile(filepath.Join(s.root, s.name, "fixed"), nil, 0o600))
}

type handled struct {
	N, Attempt int
	Replay     bool
	Message    message.Message
}

func (s shop) handled() []handled {
	data, err := os.ReadFile(filepath.Join(s.root, s.name, "handled"))
	if !errors.Is(err, fs.ErrNotExist) {
		require.NoError(s.t, err)
	}
	text := string(data)
	return jsonLines[handled](s.t, text[:strings.LastIndex(text, "\n")+1]) // a line may be half written
}

func (s shop) replayArgs() []string {
	return []string{"replay", "--consumer", s.name, "--yes", "--wait", "--json", "--rate", "1000", "--endpoint", s.stack.Endpoint()}
}

func (s shop) replay(status int) replay.Progress {
	s.t.Helper()
	r := siding(s.t, "", s.replayArgs()...)
	require.Equal(s.t, status, r.status, r.stderr)
	return jsonLines[replay.Progress](s.t, r.stdout)[0]
}

// replayProcess is a replay in a process of its own.
func (s shop) replayProcess() *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), os.Args[0], s.replayArgs()...)
	cmd.Env, cmd.Stderr = append(os.Environ(), asProgram+"=1"), s.t.Output()
	return cmd
}
