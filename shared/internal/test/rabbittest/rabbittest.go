// Package rabbittest runs a real RabbitMQ broker for a test. The broker keeps its files in a
// temporary folder, and listens only on loopback.
package rabbittest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/test/testtool"
)

// startTimeout is far longer than a normal start, to allow for a loaded machine.
const startTimeout = 4 * time.Minute

// supervisor is a shell script that runs epmd and the server. It kills its whole process group
// when its standard input closes, so the broker stops even if the test binary is killed.
const supervisor = `
"$1" &
("$2"; kill -s KILL 0) &
read -r _
kill -s KILL 0`

// Broker is a broker with one user, who may do anything.
type Broker struct {
	// URL includes that user's name and password. It stays the same after a restart.
	URL string

	dir, server string
	env         []string
	nodePort    int
	stdin       io.Closer
	gone        chan struct{}
}

// Start returns once a broker takes connections, and kills it when the test ends.
func Start(t testing.TB) *Broker {
	t.Helper()
	b := &Broker{server: testtool.Require(t, "rabbitmq"), dir: t.TempDir()}
	ports := freePorts(t, 3)
	b.nodePort = ports[1]
	b.URL = fmt.Sprintf("amqp://guest:guest@127.0.0.1:%d/", ports[0])
	for name, text := range map[string]string{
		"rabbitmq.conf":   fmt.Sprintf("listeners.tcp.1 = 127.0.0.1:%d\ndistribution.listener.interface = 127.0.0.1\n", ports[0]),
		"enabled_plugins": "[].\n",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(b.dir, name), []byte(text), 0o600))
	}
	b.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + b.dir, "LANG=C.UTF-8",
		"RABBITMQ_NODENAME=rabbit@localhost",
		"RABBITMQ_CONF_ENV_FILE=" + filepath.Join(b.dir, "none"),
		"RABBITMQ_CONFIG_FILE=" + filepath.Join(b.dir, "rabbitmq.conf"),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + filepath.Join(b.dir, "enabled_plugins"),
		"RABBITMQ_MNESIA_BASE=" + filepath.Join(b.dir, "data"),
		"RABBITMQ_LOG_BASE=" + b.dir, "RABBITMQ_LOGS=-",
		fmt.Sprint("RABBITMQ_DIST_PORT=", b.nodePort),
		fmt.Sprint("ERL_EPMD_PORT=", ports[2]), "ERL_EPMD_ADDRESS=127.0.0.1",
		"ERL_CRASH_DUMP_SECONDS=0",
		// The syslog client opens a socket while the server boots, though nothing uses it.
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-syslog protocol {rfc3164,udp,[{ip,{127,0,0,1}}]}",
		// These flags also apply to the temporary Erlang node that the server starts in order to spawn epmd.
		"ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
	}
	t.Cleanup(b.Kill)
	b.Restart(t)
	return b
}

// Kill ends the broker with no warning, and returns once its processes are gone.
func (b *Broker) Kill() {
	if b.stdin != nil {
		_ = b.stdin.Close()
		<-b.gone
		b.stdin = nil
	}
}

// Restart kills the broker if it is running, and starts it on the same data.
func (b *Broker) Restart(t testing.TB) {
	t.Helper()
	b.Kill()
	cmd := exec.Command("sh", "-c", supervisor, "sh", b.erlang("epmd"), b.server)
	var output bytes.Buffer
	// Output goes through a pipe, so Wait returns only when every process has closed that pipe.
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = b.dir, b.env, &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	gone := make(chan struct{})
	b.stdin, b.gone = stdin, gone
	go func() {
		defer close(gone)
		_ = cmd.Wait() // it always ends by a signal
	}()

	for deadline := time.After(startTimeout); ; {
		connection, err := amqp.Dial(b.URL)
		if err == nil {
			require.NoError(t, connection.Close())
			return
		}
		select {
		case <-time.After(100 * time.Millisecond):
			continue
		case <-deadline:
		case <-gone:
		}
		b.Kill()
		t.Fatalf("RabbitMQ did not start: %v\n%s", err, &output)
	}
}

// Messages counts what a queue holds. Unlike AMQP's count, it includes what has
// been delivered and not yet acknowledged.
func (b *Broker) Messages(ctx context.Context, queue string) (int, error) {
	count, err := b.Eval(ctx, fmt.Sprintf(`{ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<"/">>, queue, <<%q>>)),
		[{messages, N}] = rabbit_amqqueue:info(Q, [messages]), N.`, queue))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(count)
}

// Eval runs Erlang code in the broker. It is like `rabbitmqctl eval`, which is not used
// because it needs a second of CPU time to start.
func (b *Broker) Eval(ctx context.Context, expressions string) (string, error) {
	cmd := exec.CommandContext(ctx, b.erlang("erl_call"), "-address", fmt.Sprint("127.0.0.1:", b.nodePort), "-R", "-e")
	cmd.Env, cmd.Stdin = b.env, strings.NewReader(expressions+"\n")
	output, err := cmd.CombinedOutput()
	value, ok := strings.CutPrefix(strings.TrimSpace(string(output)), "{ok, ")
	if err != nil || !ok {
		return "", errors.Join(fmt.Errorf("the broker answered %s", output), err)
	}
	return strings.TrimSuffix(value, "}"), nil
}

// erlang returns the path of one of Erlang's programs, where scripts/tools puts it.
func (b *Broker) erlang(program string) string {
	return filepath.Join(filepath.Dir(b.server), "..", "rabbitmq", "lib", "erlang", "bin", program)
}

func freePorts(t testing.TB, n int) (ports []int) {
	t.Helper()
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer l.Close() // keep every listener open until the end, so that the ports differ
		ports = append(ports, l.Addr().(*net.TCPAddr).Port)
	}
	return ports
}
