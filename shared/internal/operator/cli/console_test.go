package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestConsoleServesUntilInterrupted(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	stdout, toStdout := io.Pipe()
	exit := make(chan int, 1)
	go func() {
		exit <- run(ctx, []string{"console", "--listen", "127.0.0.1:0", "--read-only"}, nil, toStdout, io.Discard)
		_ = toStdout.Close()
	}()
	var address string
	_, err := fmt.Fscanf(bufio.NewReader(stdout), "console %s\n", &address)
	require.NoError(t, err)

	address, token, _ := strings.Cut(address, "?token=")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Equal(t, http.StatusOK, response.StatusCode)
	assert.Contains(t, string(page), "<title>Causes · local · Siding</title>")
	assert.Contains(t, string(page), "read-only")

	siding(t, "", "console", "--listen", response.Request.URL.Host).refused(t, exitFailed, "is in use")
	interrupt()
	assert.Equal(t, exitDone, <-exit)
}

func TestConsoleRefusesWrongUsage(t *testing.T) {
	t.Parallel()
	for command, says := range map[string]string{
		"console --listen :0": "only a loopback address",
		"console --listen=":   "only a loopback address",
		"console --json":      "does not apply",
	} {
		siding(t, "", strings.Fields(command)...).refused(t, exitUsage, says)
	}
}
