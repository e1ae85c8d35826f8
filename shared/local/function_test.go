package local_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/settings"
)

func TestInvocations(t *testing.T) {
	t.Parallel()
	f := start(t)

	t.Run("an error keeps the process", func(t *testing.T) {
		pid := f.answer(t, "ok")
		assert.Equal(t, "errorString", f.failure(t, "probe", "fail"))
		assert.Equal(t, pid, f.answer(t, "ok"))
	})
	t.Run("an exit after answering fails neither invocation", func(t *testing.T) {
		for range 20 {
			pid := f.answer(t, "ok")
			assert.Equal(t, pid, f.answer(t, "answer and exit"))
			assert.NotEqual(t, pid, f.answer(t, "answer and exit"))
		}
	})
	t.Run("crashes use up no environment", func(t *testing.T) {
		for range 20 {
			assert.Equal(t, "Runtime.ExitError", f.failure(t, "probe", "crash"))
			f.answer(t, "ok")
		}
	})
	t.Run("a redeploy or a kill ends the process", func(t *testing.T) {
		const function = "siding-test-probe"
		old := f.answer(t, "ok")
		require.NoError(t, f.Redeploy(function))
		assert.Empty(t, f.Environments(function))
		redeployed := f.answer(t, "ok")
		assert.NotEqual(t, old, redeployed)

		running := f.Environments(function)
		require.Len(t, running, 1)
		assert.Equal(t, 1, running[0].Invocations)
		assert.NotEmpty(t, running[0].Kill())
		assert.NotEqual(t, redeployed, f.answer(t, "ok"))
		assert.ErrorContains(t, f.Redeploy("nobody"), "no function nobody")
	})
	t.Run("timeout", func(t *testing.T) {
		assert.Equal(t, "Sandbox.Timedout", f.failure(t, "brief", "hang"))
	})
	t.Run("cannot start", func(t *testing.T) {
		assert.Equal(t, "Runtime.ExitError", f.failure(t, "unstartable", "ok"))
	})
	t.Run("bad requests", func(t *testing.T) {
		_, err := f.try(t, "nobody", "{}")
		require.ErrorContains(t, err, "ResourceNotFoundException")
		_, err = f.try(t, "probe", "{")
		require.ErrorContains(t, err, "InvalidRequestContentException")
		_, err = f.try(t, "probe", strings.Repeat("1", 6<<20+1))
		require.ErrorContains(t, err, "RequestTooLargeException")
	})
}

func TestFunctionGetsItsOwnEnvironmentAndLog(t *testing.T) {
	t.Setenv("AWS_PROFILE", "users-own")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "users-own")
	t.Setenv("UNRELATED", "users-own")
	f := start(t)

	env := f.environment(t)
	assert.NotContains(t, fmt.Sprint(env), "users-own")
	assert.NotContains(t, env, "HOME")
	assert.Contains(t, env[settings.EnvSettings], `"name":"probe"`)
	assert.NotEmpty(t, env[settings.EnvBuild])
	assert.Subset(t, env, map[string]string{
		"GREETING":                        "it's $HOME",
		"AWS_ENDPOINT_URL":                f.Endpoint(),
		"AWS_REGION":                      local.Region,
		"AWS_LAMBDA_FUNCTION_NAME":        "siding-test-probe",
		"AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "512",
		"AWS_SHARED_CREDENTIALS_FILE":     os.DevNull,
	})

	f.answer(t, "log")
	f.failure(t, "probe", "crash")
	require.NoError(t, f.Close())
	want := "START RequestId: the function's own\n\xff" + strings.Repeat("x", 200_000) + "\r\nlast words\n"
	assert.True(t, want == f.logged(), "%.200q", f.logged())
	assert.NoDirExists(t, env["LAMBDA_TASK_ROOT"])
}

func TestStartNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		_, err := local.Start(t.Context(), local.Options{Plan: probePlan(t), Listen: address})
		require.ErrorContains(t, err, "only a loopback address")
	}
	for pkg, want := range map[string]string{"./testdata/missing": "directory not found", "./fakesqs": "not a main package"} {
		p := probePlan(t)
		p.Consumers[0].Function.Package = pkg
		_, err := local.Start(t.Context(), local.Options{Plan: p})
		require.ErrorContains(t, err, "function siding-test-brief: build "+pkg)
		require.ErrorContains(t, err, want)
	}
}

const envHost = "SIDING_TEST_HOST_A_STACK"

// TestNoProcessIsLeft runs itself as a host of a stack with a hung function,
// ends that host in each way, and looks for survivors.
func TestNoProcessIsLeft(t *testing.T) {
	if os.Getenv(envHost) != "" {
		host(t)
		return
	}
	t.Parallel()
	for name, ending := range map[string]syscall.Signal{"close": 0, "interrupt": syscall.SIGINT, "kill": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// Every program of the host's stack runs from, or in, this folder.
			private := t.TempDir()
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestNoProcessIsLeft$")
			cmd.Env = append(cmd.Environ(), envHost+"=1", "TMPDIR="+private)
			stdin, err := cmd.StdinPipe()
			require.NoError(t, err)
			stdout, err := cmd.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, cmd.Start())
			said := bufio.NewReader(stdout)
			var function int
			_, err = fmt.Fscanf(said, "hanging %d\n", &function)
			require.NoError(t, err)

			left := func() []string { return processesOf(t, private, function) }
			require.Len(t, left(), 6, "the stores, the emulator and the function, each with its watchdog")
			if ending == 0 {
				require.NoError(t, stdin.Close())
				_, err = fmt.Fscanf(said, "closed\n")
				require.NoError(t, err)
			} else {
				require.NoError(t, cmd.Process.Signal(ending))
			}
			assert.Equal(t, ending == 0, cmd.Wait() == nil)
			assert.EventuallyWithT(t, func(c *assert.CollectT) { assert.Empty(c, left()) }, patience, tick)
		})
	}
}

func host(t *testing.T) {
	// A shell that runs tests in the background has them ignore SIGINT.
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt)
	go func() {
		<-interrupted
		os.Exit(1)
	}()
	stack, err := local.Start(t.Context(), local.Options{Plan: probePlan(t), Logs: os.Stdout})
	require.NoError(t, err)
	go func() { _, _ = (&fixture{Stack: stack}).try(t, "probe", `"hang"`) }()
	_, _ = os.Stdin.Read(make([]byte, 1))
	require.NoError(t, stack.Close())
	fmt.Println("closed")
}

// processesOf lists the live processes that name the folder or are in the group.
func processesOf(t *testing.T, folder string, group int) (found []string) {
	all, err := exec.CommandContext(t.Context(), "ps", "-A", "-ww", "-o", "pgid=,stat=,args=").Output()
	if err != nil {
		return []string{err.Error()}
	}
	for line := range strings.Lines(string(all)) {
		fields := strings.Fields(line)
		if !strings.HasPrefix(fields[1], "Z") && (strings.Contains(line, folder) || fields[0] == fmt.Sprint(group)) {
			found = append(found, line)
		}
	}
	return found
}
