// Package sqs emulates SQS on its JSON wire protocol, so that the real
// SDK is exercised. It is strict about SQS's limits and starts no goroutine of
// its own, so it also runs on an injected clock and under testing/synctest.
//
// Where SQS may behave in more than one way, it does what is hardest for a consumer. On a standard queue, a delete with
// a stale receipt handle succeeds but deletes nothing. On a FIFO queue, any message in flight blocks its whole group.
//
// Known gaps:
//   - A standard queue delivers oldest first, never twice, and a receive
//     returns all that it can. Group ids do not make it a fair queue.
//   - Depths are exact, and settings apply at once.
//   - There are no rate limits; a hook can throttle.
//   - There are no tags, message move tasks or ReceiveRequestAttemptId.
//   - Signatures are not checked. Policies and encryption settings are stored
//     and have no effect.
//   - A long poll waits in real time, whatever the clock says.
package sqs

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

// Every queue is in this region and account.
const (
	Region  = "us-east-1"
	Account = "000000000000"
)

// TargetPrefix starts the X-Amz-Target header of every SQS request.
const TargetPrefix = "AmazonSQS."

// maxRequestBytes fits a full batch in which JSON escapes every character.
const maxRequestBytes = 8 * maxMessageBytes

// ARN returns the ARN of the queue with the given name.
func ARN(name string) string { return "arn:aws:sqs:" + Region + ":" + Account + ":" + name }

// Limits are the limits of each queue. A field that is zero has AWS's value, 120,000.
type Limits struct {
	// InFlight is how many messages may be received and not yet deleted.
	InFlight int
	// LookAhead is how many of its oldest messages a FIFO queue looks through for a
	// group that it can deliver.
	LookAhead int
}

const defaultLimit = 120_000

// Options are a server's clock, source of randomness and limits.
type Options struct {
	// Now defaults to time.Now.
	Now func() time.Time
	// Rand is where message ids come from. It defaults to crypto/rand; a
	// seeded rand.ChaCha8 makes a run repeatable.
	Rand   io.Reader
	Limits Limits
}

// Server is one account's queues. It is an http.Handler.
type Server struct {
	now    func() time.Time
	rand   io.Reader
	limits Limits

	mu       sync.Mutex
	queues   map[string]*queue
	sequence uint64
	hook     func(Call) Fault
}

// New returns a server with no queues.
func New(o Options) *Server {
	if o.Now == nil {
		o.Now = time.Now
	}
	o.Limits = Limits{cmp.Or(o.Limits.InFlight, defaultLimit), cmp.Or(o.Limits.LookAhead, defaultLimit)}
	return &Server{now: o.Now, limits: o.Limits, rand: cmp.Or(o.Rand, rand.Reader), queues: map[string]*queue{}}
}

// ServeHTTP answers one SQS request.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	result, err := s.serve(w, r)
	if err != nil {
		status, side := http.StatusBadRequest, ";Sender"
		if !err.senderFault() {
			status, side = http.StatusInternalServerError, ";Receiver"
		}
		w.Header().Set("X-Amzn-Query-Error", err.code.legacy+side)
		w.WriteHeader(status)
		result = err
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(result) // fails only if the caller has gone
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) (any, *apiError) {
	action, ok := strings.CutPrefix(r.Header.Get("X-Amz-Target"), TargetPrefix)
	if !ok {
		return nil, refuse(codeUnsupported, "Only the JSON protocol is served; upgrade the SDK or CLI.")
	}
	req := &request{action: action, host: r.Host, trace: r.Header.Get("X-Amzn-Trace-Id")}
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(req); err != nil {
		return nil, refuse(codeInvalidParameter, "The request cannot be read: %v.", err)
	}
	return s.handle(r.Context(), req)
}

// handle applies a request, subject to the hook's fault.
func (s *Server) handle(ctx context.Context, req *request) (any, *apiError) {
	req.fault = s.consultHook(ctx, req)
	switch {
	case req.fault.Fail:
		return nil, injectedFailure()
	case req.fault.Throttle:
		return nil, refuse(codeThrottled, "Request is throttled.")
	}
	result, err := s.apply(ctx, req)
	if err == nil && req.fault.LoseReply {
		return nil, injectedFailure()
	}
	return result, err
}

func (s *Server) apply(ctx context.Context, req *request) (any, *apiError) {
	if req.action == "ReceiveMessage" {
		return s.receive(ctx, req) // unlocks while it waits
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	req.now = s.now()
	switch req.action {
	case "CreateQueue":
		return s.createQueue(req)
	case "ListQueues":
		return s.listQueues(req), nil
	}
	operation, ok := queueOperations[req.action]
	if !ok {
		return nil, refuse(codeUnsupported, "The local SQS does not serve %s.", req.action)
	}
	q, err := s.queueOf(req)
	if err != nil {
		return nil, err
	}
	return operation(s, q, req)
}

var queueOperations = map[string]func(*Server, *queue, *request) (any, *apiError){
	"GetQueueUrl":                  (*Server).getQueueURL,
	"GetQueueAttributes":           (*Server).getQueueAttributes,
	"SetQueueAttributes":           (*Server).setQueueAttributes,
	"PurgeQueue":                   (*Server).purgeQueue,
	"DeleteQueue":                  (*Server).deleteQueue,
	"SendMessage":                  single((*Server).send),
	"SendMessageBatch":             (*Server).sendBatch,
	"DeleteMessage":                single((*Server).deleteMessage),
	"DeleteMessageBatch":           batch((*Server).deleteMessage),
	"ChangeMessageVisibility":      single((*Server).changeVisibility),
	"ChangeMessageVisibilityBatch": batch((*Server).changeVisibility),
}

// queueOf returns the request's queue, after applying the timeouts that have passed.
func (s *Server) queueOf(req *request) (*queue, *apiError) {
	q, ok := s.queues[req.queueName()]
	if !ok {
		return nil, refuse(codeNoQueue, "The specified queue does not exist.")
	}
	q.advance(req.now)
	return q, nil
}
