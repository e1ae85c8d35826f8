package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The stack that the tests share, which `siding local` itself runs.
var endpoint, logFile string

const earlierLog = "a line from an earlier run\n"

// asProgram is the variable that makes the tests' binary be siding itself.
const asProgram = "RUN_AS_SIDING"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		Main()
	}
	if err := withLocalStack(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withLocalStack(m *testing.M) (err error) {
	dir, err := os.MkdirTemp("", "siding-cli")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	logFile = filepath.Join(dir, "functions.log")
	err = os.WriteFile(logFile, []byte(earlierLog), 0o600)
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test",
		"AWS_REGION": "us-east-1", "AWS_PROFILE": "", "AWS_CONFIG_FILE": filepath.Join(dir, "none"),
	} {
		err = errors.Join(err, os.Setenv(name, value))
	}
	if err != nil {
		return err
	}

	ctx, interrupt := context.WithCancel(context.Background())
	stdout, toStdout := io.Pipe()
	exit := make(chan int, 1)
	go func() {
		exit <- run(ctx, []string{"local", "--listen", "127.0.0.1:0", "--logs", logFile}, nil, toStdout, os.Stderr)
		_ = toStdout.Close()
	}()
	defer func() {
		interrupt()
		if status := <-exit; status != exitDone {
			err = errors.Join(err, fmt.Errorf("siding local exited with %d", status))
		}
	}()
	if _, err := fmt.Fscanf(bufio.NewReader(stdout), "ready %s\n", &endpoint); err != nil {
		return fmt.Errorf("siding local did not get ready: %w", err)
	}
	if err := os.Setenv("AWS_ENDPOINT_URL", endpoint); err != nil {
		return err
	}
	m.Run()
	return nil
}

type result struct {
	status         int
	stdout, stderr string
}

func siding(t *testing.T, stdin string, args ...string) result {
	t.Helper()
	var stdout, stderr strings.Builder
	status := run(t.Context(), args, strings.NewReader(stdin), &stdout, &stderr)
	return result{status, stdout.String(), stderr.String()}
}

// done returns the stdout of a command that must have succeeded.
func (r result) done(t *testing.T) string {
	t.Helper()
	require.Equal(t, exitDone, r.status, r.stderr)
	return r.stdout
}

// refused checks a command that must have ended with an error and no data.
func (r result) refused(t *testing.T, status int, says string) {
	t.Helper()
	assert.Equal(t, status, r.status, r.stderr)
	assert.Contains(t, r.stderr, says)
	assert.Empty(t, r.stdout)
}

func jsonLines[T any](t *testing.T, text string) (values []T) {
	t.Helper()
	for line := range strings.Lines(text) {
		var v T
		require.NoError(t, json.Unmarshal([]byte(line), &v), line)
		values = append(values, v)
	}
	return values
}

func TestWrongUsageExitsWith2(t *testing.T) {
	t.Parallel()
	for command, says := range map[string]string{
		"staus":                           "status",
		"status --colour":                 "unknown flag",
		"status extra":                    `unexpected argument "extra"`,
		"status --stage ../prod":          "stage's name",
		"status --endpoint localhost":     "must be a URL",
		"send":                            "siding send CONSUMER [FILE]",
		"send drill --attr a":             "NAME=VALUE",
		"send drill --attr a=1 --attr a=": "given twice",
		"send drill-fifo":                 "add --key",
		"invoke drill":                    "EVENT.json",
		"ls --reason bad":                 "choose from exhausted",
		"ls --status bad":                 "choose from open",
		"ls --since 30":                   "not a time such as 2h",
		"ls --since 1h --until 2h":        "must be before",
		"show a --body --json":            "cannot go with --json",
		"help bogus":                      "unknown command",
		"completion bogus":                "unknown command",
		"ls --contains a --contains b":    "given twice",
		"ls --key=":                       "--key is empty",
		"groups --consumer=":              "--consumer is empty",
		"show a --consumer=":              "--consumer is empty",
		"replay --all --yes --reason=":    "--reason is empty",
		"ls --where a=1":                  "--where",
		"replay --yes":                    "say which letters",
		"replay --all --rate 0":           "above 0",
		"replay --all --body -":           "give its id",
		"discard a":                       "say why with --note",
		"export --format event":           "give its id",
		"export --format xml":             "choose from event",
		"pause":                           "siding pause CONSUMER",
		"demo --stage prod":               "only stage local",
		"local --json":                    "does not apply",
	} {
		siding(t, "body", strings.Fields(command)...).refused(t, exitUsage, says)
	}
}

func TestErrorsGiveTheNextStep(t *testing.T) {
	t.Parallel()
	address := strings.TrimPrefix(endpoint, "http://")
	// The near end of a connection is a port that is ours and refuses others.
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	require.NoError(t, err)
	defer func() { require.NoError(t, conn.Close()) }()

	for command, says := range map[string]string{
		"status --endpoint http://" + conn.LocalAddr().String(): "start the local stack with `siding local`",
		"status --stage loc":        `stage "loc" is not deployed`,
		"send dril":                 "stage local has drill, drill-fifo",
		"ls --consumer dril":        "stage local has drill, drill-fifo",
		"send drill missing.json":   "no such file",
		"show no-such-id":           "`siding ls` lists them",
		"local --stage nowhere":     filepath.Join("infra", "stages", "nowhere.yaml"),
		"local --listen " + address: "choose another port with --listen",
	} {
		siding(t, "body", strings.Fields(command)...).refused(t, exitFailed, says)
	}
}

func TestLocalExplainsAProjectItCannotRun(t *testing.T) {
	root := t.TempDir()
	stages := filepath.Join(root, "infra", "stages")
	require.NoError(t, os.MkdirAll(stages, 0o750))
	require.NoError(t, os.WriteFile(filepath.Join(stages, "local.yaml"), []byte("consumers:\n  a:\n    handlr: ./a\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(root, "go.mod"), []byte("module example\n"), 0o600))
	t.Chdir(stages)
	siding(t, "", "local", "--listen", "127.0.0.1:0").refused(t, exitFailed, "local.yaml:3: consumers.a.handlr: unknown setting")
}

func TestEveryVerbsHelpHasExamples(t *testing.T) {
	t.Parallel()
	for _, verb := range new(app).command().Commands() {
		assert.Regexp(t, `Examples:\n.*siding `+verb.Name(), siding(t, "", verb.Name(), "--help").done(t))
	}
}
