package process

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/supervisor"
)

// serveEvent starts a Runtime API that leaves its first requests waiting, and gives the rest one event.
func serveEvent(t *testing.T, waiting int32, requestID string) {
	var requests atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) <= waiting {
			<-r.Context().Done()
			return
		}
		w.Header().Set("Lambda-Runtime-Aws-Request-Id", requestID)
		w.Header().Set("Lambda-Runtime-Invoked-Function-Arn", "arn")
		w.Header().Set("Lambda-Runtime-Trace-Id", "trace")
		w.Header().Set("Lambda-Runtime-Deadline-Ms", "1234")
		_, _ = w.Write([]byte("event"))
	}))
	t.Cleanup(api.Close)
	t.Setenv(envRuntimeAPI, api.Listener.Addr().String())
}

func TestAnEventThatArrivesAfterTheFirstRequestsIsReclaimed(t *testing.T) {
	serveEvent(t, 2, "new")
	inv, found := reclaim("finished")
	require.True(t, found)
	assert.Equal(t, supervisor.Invocation{RequestID: "new", FunctionARN: "arn", TraceID: "trace", Deadline: time.UnixMilli(1234), Event: []byte("event")}, inv)
}

// Running it again would repeat its handled messages, with nothing to say that they may have run.
func TestAnInvocationWhoseResponseWasLostIsNotReclaimed(t *testing.T) {
	serveEvent(t, 0, "finished")
	_, found := reclaim("finished")
	assert.False(t, found)
}
