// Package sns emulates the HTTP API of SNS: Publish and PublishBatch, on
// standard and FIFO topics, with raw delivery to SQS queues.
//
// Unlike SNS, it delivers a message before it answers the call, makes no duplicates and has no
// rate limits. It tries a queue only once before it sends the message to the subscription's
// DLQ. Topics are created with AddTopic. A filter policy applies only to message attributes.
package sns

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
)

const (
	maxBatch = 10
	// maxFormBytes leaves room for the largest batch after percent-encoding.
	maxFormBytes = 2 << 20
)

// Server holds one account's topics. It is an http.Handler.
type Server struct {
	queues *sqs.Client
	onDrop func(error)

	// mu is held for a whole call, so that a FIFO topic's subscribers agree on the order.
	mu     sync.Mutex
	topics map[string]*topic
}

// New returns a server that delivers through queues. It calls onDrop for a message
// that neither a queue nor its DLQ accepted, which SNS would also lose.
func New(queues *sqs.Client, onDrop func(error)) *Server {
	return &Server{queues: queues, onDrop: onDrop, topics: map[string]*topic{}}
}

// apiError is an error of a call, or of one entry of a batch.
type apiError struct {
	ID          string `xml:"Id,omitempty"`
	Code        string
	Message     string
	SenderFault bool
}

func refuse(code, format string, args ...any) *apiError {
	return &apiError{Code: code, Message: fmt.Sprintf(format, args...), SenderFault: true}
}

func invalid(format string, args ...any) *apiError {
	return refuse("InvalidParameter", "Invalid parameter: "+format, args...)
}

type receipt struct {
	ID             string `xml:"Id,omitempty"`
	MessageID      string `xml:"MessageId"`
	SequenceNumber string `xml:",omitempty"`
}

type (
	publishResponse struct {
		XMLName xml.Name `xml:"PublishResponse"`
		Result  receipt  `xml:"PublishResult"`
	}
	batchResponse struct {
		XMLName    xml.Name   `xml:"PublishBatchResponse"`
		Successful []receipt  `xml:"PublishBatchResult>Successful>member"`
		Failed     []apiError `xml:"PublishBatchResult>Failed>member"`
	}
	errorResponse struct {
		XMLName xml.Name `xml:"ErrorResponse"`
		Error   *apiError
	}
)

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	answer, failure := s.answer(r)
	w.Header().Set("Content-Type", "text/xml")
	if failure != nil {
		status := http.StatusBadRequest
		if failure.Code == "NotFound" {
			status = http.StatusNotFound
		}
		w.WriteHeader(status)
		answer = errorResponse{Error: failure}
	}
	_ = xml.NewEncoder(w).Encode(answer) // fails only if the caller has gone
}

func (s *Server) answer(r *http.Request) (any, *apiError) {
	if err := r.ParseForm(); err != nil {
		return nil, invalid("the request is malformed or too long")
	}
	action := r.Form.Get("Action")
	if action != "Publish" && action != "PublishBatch" {
		return nil, refuse("InvalidAction", "Of SNS, the local stack serves only Publish and PublishBatch.")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.topics[r.Form.Get("TopicArn")]
	if t == nil {
		return nil, refuse("NotFound", "Topic does not exist")
	}
	if action == "PublishBatch" {
		return s.publishBatch(t, r.Form)
	}
	sent, failure := s.publish(t, readEntry(r.Form, ""))
	return publishResponse{Result: sent}, failure
}

func (s *Server) publishBatch(t *topic, form url.Values) (any, *apiError) {
	var entries []entry
	ids, size := map[string]bool{}, 0
	for n := 1; ; n++ {
		prefix := fmt.Sprintf("PublishBatchRequestEntries.member.%d.", n)
		if !form.Has(prefix + "Id") {
			break
		}
		e := readEntry(form, prefix)
		switch size += e.size(); {
		case n > maxBatch:
			return nil, refuse("TooManyEntriesInBatchRequest", "The batch request contains more entries than permissible.")
		case !fakesqs.EntryIDPattern.MatchString(e.id):
			return nil, refuse("InvalidBatchEntryId", "An entry's Id has 1 to 80 letters, digits, hyphens and underscores.")
		case ids[e.id]:
			return nil, refuse("BatchEntryIdsNotDistinct", "Two or more batch entries in the request have the same Id.")
		case size > maxBytes:
			return nil, refuse("BatchRequestTooLong", "The length of all the messages put together is more than the limit.")
		}
		entries, ids[e.id] = append(entries, e), true
	}
	if len(entries) == 0 {
		return nil, refuse("EmptyBatchRequest", "The batch request doesn't contain any entries.")
	}
	var answer batchResponse
	for _, e := range entries {
		sent, failure := s.publish(t, e)
		if sent.ID = e.id; failure == nil {
			answer.Successful = append(answer.Successful, sent)
			continue
		}
		failure.ID = e.id
		answer.Failed = append(answer.Failed, *failure)
	}
	return answer, nil
}
