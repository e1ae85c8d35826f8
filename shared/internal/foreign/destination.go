package foreign

import (
	"cmp"
	"encoding/json"
	"strings"
)

// DestinationRecord is the JSON document that Lambda sends to a function's or a mapping's destination.
type DestinationRecord struct {
	RequestContext struct{ FunctionARN, Condition string }
	// RequestPayload is missing for a stream's batch, and for an event that was too large for SNS.
	RequestPayload json.RawMessage
	// ResponsePayload is the function's error, or whatever it returned.
	ResponsePayload json.RawMessage
}

// DestinationRecordIn reads a body that is a destination's record, or an EventBridge event that has one as its detail.
// For any other body the result is not valid.
func DestinationRecordIn(text string) DestinationRecord {
	if !strings.Contains(text, "requestContext") {
		return DestinationRecord{}
	}
	var body struct {
		DestinationRecord
		Source string
		Detail DestinationRecord
	}
	_ = json.Unmarshal([]byte(text), &body) // a field that is missing or has the wrong type stays empty
	if body.Source == "lambda" {
		return body.Detail
	}
	return body.DestinationRecord
}

// IsValid reports whether the document that r was decoded from is a destination's record.
func (r DestinationRecord) IsValid() bool {
	return r.RequestContext.FunctionARN != "" && r.RequestContext.Condition != ""
}

func (r DestinationRecord) recorded() recorded {
	if !r.IsValid() {
		return recorded{}
	}
	var response struct {
		ErrorType, ErrorMessage string
		// Runtimes differ in which of these they use.
		StackTrace, Trace []string
	}
	_ = json.Unmarshal(r.ResponsePayload, &response) // a field that is missing or has the wrong type stays empty
	stack := strings.TrimSpace(strings.Join(append(response.StackTrace, response.Trace...), "\n"))
	return recorded{response.ErrorType, cmp.Or(response.ErrorMessage, r.RequestContext.Condition), stack}
}
