package sqs

import (
	"context"
	"time"
)

// Call is a request, as a hook sees it before it is applied.
type Call struct {
	// Context is the caller's context, if the call came through Server.Client.
	Context context.Context
	// Action is the name of the SQS action, such as SendMessageBatch.
	Action string
	Queue  string
	// Entries are the call's messages. A call that is not a batch has one, with no ID.
	Entries []Entry
}

// Entry is one message of a call.
type Entry struct {
	ID string
	// Body and GroupID are set for a send.
	Body    string
	GroupID string
	// MessageID is set for a delete or a change of visibility.
	MessageID  string
	Visibility time.Duration
}

// Fault is what a hook does to a call. The zero value lets it through.
type Fault struct {
	// Fail answers with an internal error and changes nothing.
	Fail bool
	// Throttle answers with RequestThrottled and changes nothing.
	Throttle bool
	// LoseReply applies the call and then answers with an internal error.
	LoseReply bool
	// FailEntries lists the IDs of entries to fail while the rest apply.
	FailEntries []string
}

// SetHook sets a hook that chooses the fault for each later call. A nil hook removes it. The
// hook runs on the caller's goroutine with no lock held, so it may block or call s.
func (s *Server) SetHook(hook func(Call) Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hook = hook
}

func (s *Server) consultHook(ctx context.Context, req *request) Fault {
	s.mu.Lock()
	hook := s.hook
	s.mu.Unlock()
	if hook == nil {
		return Fault{}
	}
	entries := req.Entries
	if req.MessageBody != "" || req.ReceiptHandle != "" {
		entries = []entry{req.entry}
	}
	call := Call{Context: ctx, Action: req.action, Queue: req.queueName()}
	for _, e := range entries {
		r, _ := parseReceipt(e.ReceiptHandle)
		call.Entries = append(call.Entries, Entry{
			ID:         e.ID,
			Body:       e.MessageBody,
			GroupID:    valueOr(e.GroupID, ""),
			MessageID:  r.messageID,
			Visibility: seconds(valueOr(e.VisibilityTimeout, 0)),
		})
	}
	return hook(call)
}

func injectedFailure() *apiError { return refuse(codeInternal, "A fault hook failed this call.") }
