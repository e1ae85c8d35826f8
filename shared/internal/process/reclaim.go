package process

import (
	"context"
	"io"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/siding-dlq/siding/shared/internal/supervisor"
)

// reclaim gives up after a number of requests. A deadline would not work, because Lambda may freeze the process between requests.
const (
	reclaimRequests = 40
	reclaimInterval = 50 * time.Millisecond
)

// reclaim gets an event that Lambda sent to a worker, if that worker died before it could journal the event. finishedID is the id
// of the previous invocation, which must not run again.
//
// While an invocation is unanswered, the Runtime API returns it to every request for the next event. But a request that is made
// before the event arrives is queued behind the dead worker's request, and never gets the event. So reclaim asks repeatedly, and
// takes the first answer.
func reclaim(finishedID string) (_ supervisor.Invocation, found bool) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	answers := make(chan supervisor.Invocation, reclaimRequests)
	for range reclaimRequests {
		go func() {
			if inv, ok := nextEvent(ctx); ok && inv.RequestID != finishedID {
				answers <- inv
			}
		}()
		select {
		case inv := <-answers:
			return inv, true
		case <-time.After(reclaimInterval):
		}
	}
	return supervisor.Invocation{}, false
}

func nextEvent(ctx context.Context) (inv supervisor.Invocation, ok bool) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+os.Getenv(envRuntimeAPI)+nextPath, nil)
	if err != nil {
		return inv, false
	}
	response, err := runtimeTransport.RoundTrip(request)
	if err != nil {
		return inv, false
	}
	defer response.Body.Close()
	h := response.Header
	deadline, deadlineErr := strconv.ParseInt(h.Get(headerDeadline), 10, 64)
	inv = supervisor.Invocation{RequestID: h.Get(headerRequestID), FunctionARN: h.Get(headerFunctionARN), TraceID: h.Get(headerTraceID), Deadline: time.UnixMilli(deadline)}
	inv.Event, err = io.ReadAll(response.Body)
	return inv, response.StatusCode == http.StatusOK && deadlineErr == nil && err == nil
}
