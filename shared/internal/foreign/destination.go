package foreign

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/siding-dlq/siding/shared/letter"
)

// DestinationRecord is the JSON document that Lambda sends to a function's or a mapping's destination.
type DestinationRecord struct {
	RequestContext struct{ FunctionARN, Condition string }
	// RequestPayload is missing for a stream's batch, and for an event that was too large for SNS.
	RequestPayload json.RawMessage
	// ResponsePayload is the function's error, or whatever it returned.
	ResponsePayload json.RawMessage
}

// IsValid reports whether the document that r was decoded from is a destination's record.
func (r DestinationRecord) IsValid() bool {
	return r.RequestContext.FunctionARN != "" && r.RequestContext.Condition != ""
}

func (r DestinationRecord) failure() (letter.Failure, bool) {
	if !r.IsValid() {
		return letter.Failure{}, false
	}
	var response struct {
		ErrorType, ErrorMessage string
		// Runtimes differ in which of these they use.
		StackTrace, Trace []string
	}
	_ = json.Unmarshal(r.ResponsePayload, &response) // a field that is missing or has the wrong type stays empty
	stack := strings.TrimSpace(strings.Join(append(response.StackTrace, response.Trace...), "\n"))
	return failure(response.ErrorType, cmp.Or(response.ErrorMessage, r.RequestContext.Condition), stack), true
}
