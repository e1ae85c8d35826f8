// Package runtimeapi serves a fake Lambda Runtime API to one process, for tests that must see exactly
// what the process does and when.
package runtimeapi

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Function is a running function process.
type Function struct {
	// Polls counts the process's requests for an event.
	Polls atomic.Int32
	// Exited is closed when the process has ended.
	Exited chan struct{}
	// Process is the top-level process, which is the one that Lambda would start.
	Process *os.Process

	events, responses chan []byte
}

// Start starts cmd as a function whose AWS calls all go to aws.
func Start(t testing.TB, cmd *exec.Cmd, aws http.Handler) *Function {
	t.Helper()
	f := &Function{Exited: make(chan struct{}), events: make(chan []byte), responses: make(chan []byte, 1)}
	mux := http.NewServeMux()
	mux.Handle("/", aws)
	mux.HandleFunc("GET /2018-06-01/runtime/invocation/next", f.next)
	mux.HandleFunc("POST /2018-06-01/runtime/invocation/{id}/{outcome}", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		f.responses <- body
		w.WriteHeader(http.StatusAccepted)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	cmd.Env = append(cmd.Env,
		"AWS_LAMBDA_RUNTIME_API="+strings.TrimPrefix(server.URL, "http://"), "AWS_ENDPOINT_URL="+server.URL,
		"AWS_LAMBDA_FUNCTION_NAME=function", "AWS_LAMBDA_FUNCTION_VERSION=7", "AWS_REGION=us-east-1",
		"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_EC2_METADATA_DISABLED=true")
	require.NoError(t, cmd.Start())
	f.Process = cmd.Process
	go func() {
		_ = cmd.Wait() // the test judges how it ended
		close(f.Exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended already
		<-f.Exited
	})
	return f
}

func (f *Function) next(w http.ResponseWriter, r *http.Request) {
	f.Polls.Add(1)
	select {
	case event := <-f.events:
		w.Header().Set("Lambda-Runtime-Aws-Request-Id", "request-1")
		w.Header().Set("Lambda-Runtime-Trace-Id", "Root=1-00000000-000000000000000000000001;Lineage=15:aaaaaaaa:15")
		w.Header().Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(time.Now().Add(5*time.Minute).UnixMilli(), 10))
		_, _ = w.Write(event) // Invoke notices a process that has gone
	case <-r.Context().Done():
	}
}

// Invoke returns the function's response to an event, or its error document.
func (f *Function) Invoke(t testing.TB, event []byte) []byte {
	t.Helper()
	select {
	case f.events <- event:
	case <-f.Exited:
		t.Fatal("the process ended before it asked for an event")
	}
	select {
	case response := <-f.responses:
		return response
	case <-f.Exited:
		require.NotEmpty(t, f.responses, "the process ended without answering")
		return <-f.responses
	}
}
