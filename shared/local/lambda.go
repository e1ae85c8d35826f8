package local

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"

	fakelambda "github.com/siding-dlq/siding/shared/internal/emulate/lambda"
	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
)

// invokePath captures the function's name, which may be given as an ARN.
var invokePath = regexp.MustCompile(`^/2015-03-31/functions/(?:[^/]*:function:)?([^/:]+)(?::\$LATEST)?/invocations$`)

func invokedFunction(r *http.Request) (name string, ok bool) {
	match := invokePath.FindStringSubmatch(r.URL.Path)
	if match == nil || r.Method != http.MethodPost {
		return "", false
	}
	return match[1], true
}

// invoke serves Lambda's Invoke API.
func (g *gateway) invoke(w http.ResponseWriter, r *http.Request) {
	name, isInvoke := invokedFunction(r)
	pool := g.pools[name]
	kind := r.Header.Get("X-Amz-Invocation-Type")
	payload, err := io.ReadAll(http.MaxBytesReader(w, r.Body, poller.MaxEventBytes))
	if len(payload) == 0 {
		payload = []byte("{}")
	}
	switch {
	case !isInvoke || kind != "" && kind != "RequestResponse":
		refuse(w, serviceLambda, http.StatusBadRequest, "InvalidParameterValueException", "Of Lambda's API, the local stack serves only Invoke with the type RequestResponse, and listing, reading and pausing mappings.")
	case pool == nil:
		refuse(w, serviceLambda, http.StatusNotFound, "ResourceNotFoundException", "Function not found: "+name)
	case err != nil:
		refuse(w, serviceLambda, http.StatusRequestEntityTooLarge, "RequestTooLargeException", "The request must be whole and at most 6 MB: "+err.Error())
	case !json.Valid(payload):
		refuse(w, serviceLambda, http.StatusBadRequest, "InvalidRequestContentException", "Could not parse request body into json.")
	default:
		// As on Lambda, the function keeps running if its caller disconnects.
		response, err := pool.Invoke(context.WithoutCancel(r.Context()), payload)
		if failure, ok := errors.AsType[*fakelambda.FunctionError](err); ok {
			w.Header().Set("X-Amz-Function-Error", "Unhandled")
			response = failure.Document
		} else if err != nil {
			refuse(w, serviceLambda, http.StatusInternalServerError, "ServiceException", err.Error())
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Amz-Executed-Version", "$LATEST")
		_, _ = w.Write(response) // fails only if the caller has gone
	}
}
