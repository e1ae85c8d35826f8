package testtool

import (
	"bytes"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// StartMoto runs moto on loopback until the test ends, and returns its port.
func StartMoto(t *testing.T) (port int) {
	t.Helper()
	moto := Require(t, "moto")
	spare, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := spare.Addr().(*net.TCPAddr)
	require.NoError(t, spare.Close())

	var said bytes.Buffer
	cmd := exec.CommandContext(t.Context(), moto, "--host", "127.0.0.1", "--port", strconv.Itoa(address.Port))
	cmd.Stdout, cmd.Stderr = &said, &said
	cmd.Env = append(cmd.Environ(),
		// The bootstrap stack attaches AWS's managed policies.
		"MOTO_IAM_LOAD_MANAGED_POLICIES=true",
		// Given a Docker engine, moto would pull images to run the functions itself.
		"DOCKER_HOST=unix://"+filepath.Join(t.TempDir(), "no-docker"),
	)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // it was killed, when the test's context ended
		if t.Failed() {
			t.Logf("the end of moto's log:\n%s", said.Bytes()[max(said.Len()-4096, 0):])
		}
	})
	require.Eventually(t, func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address.String())
		return err == nil && conn.Close() == nil
	}, 2*time.Minute, 100*time.Millisecond, "moto did not start")
	return address.Port
}
