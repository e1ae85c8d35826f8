package lambda

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/google/uuid"
)

// FunctionError means that the function failed an invocation: it returned an error, ran out
// of time, exited or could not start.
type FunctionError struct {
	// Document is the JSON that Lambda gives the caller.
	Document []byte
}

func (e *FunctionError) Error() string { return "function error: " + string(e.Document) }

func functionError(errorType, requestID, message string) *FunctionError {
	document, _ := json.Marshal(map[string]string{ // strings always encode
		"errorType":    errorType,
		"errorMessage": "RequestId: " + requestID + " Error: " + message,
	})
	return &FunctionError{document}
}

// timeoutStart is the start of the emulator's plain-text response when a function times out.
const timeoutStart = "Task timed out after "

// invoke runs one event, and reports whether the emulator can run another.
//
// The emulator does not answer until the function has asked for its next event or has exited. If the function responds
// and then exits, the emulator returns the response with status 502. That is how invoke knows that the function has gone.
func (e *emulator) invoke(ctx context.Context, payload []byte) (response []byte, reusable bool, err error) {
	requestID := uuid.NewString()
	e.request.Store(requestID)
	e.invocations.Add(1)
	status, body, err := e.post(ctx, requestID, payload)
	reusable = status == http.StatusOK
	switch {
	case err != nil:
		return nil, false, fmt.Errorf("call the runtime emulator: %w", err)
	case bytes.HasPrefix(body, []byte(timeoutStart)):
		return nil, false, functionError("Sandbox.Timedout", requestID, string(body))
	case isErrorDocument(body):
		return nil, reusable, &FunctionError{body}
	case reusable || status == http.StatusBadGateway && len(body) > 0:
		return body, reusable, nil
	case status == http.StatusBadGateway:
		return nil, false, functionError("Runtime.ExitError", requestID, "Runtime exited without providing a reason")
	default:
		return nil, false, fmt.Errorf("the runtime emulator answered with status %d", status)
	}
}

func (e *emulator) post(ctx context.Context, requestID string, payload []byte) (status int, body []byte, err error) {
	url := "http://" + e.addresses[0] + "/2015-03-31/functions/function/invocations"
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(payload))
	if err != nil {
		return 0, nil, err
	}
	trace := uuid.New()
	req.Header.Set("X-Amzn-RequestId", requestID)
	req.Header.Set("X-Amzn-Trace-Id", fmt.Sprintf("Root=1-%08x-%x;Sampled=0", time.Now().Unix(), trace[:12]))
	resp, err := e.transport.RoundTrip(req)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err = io.ReadAll(resp.Body)
	return resp.StatusCode, body, err
}

// isErrorDocument recognises a handler's error by its fields, because the emulator
// gives it the same status and headers as a response.
func isErrorDocument(body []byte) bool {
	var fields map[string]json.RawMessage
	if json.Unmarshal(body, &fields) != nil || fields["errorType"] == nil {
		return false
	}
	delete(fields, "errorType")
	delete(fields, "errorMessage")
	delete(fields, "stackTrace")
	return len(fields) == 0
}
