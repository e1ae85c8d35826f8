package sqs

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
)

// receipt is what a receipt handle stands for: one receive of one message.
type receipt struct {
	queue, messageID string
	sequence         uint64
	receive          int
}

func (r receipt) String() string {
	return base64.StdEncoding.EncodeToString(fmt.Append(nil, r.queue, " ", r.messageID, " ", r.sequence, " ", r.receive))
}

func parseReceipt(handle string) (r receipt, ok bool) {
	text, err := base64.StdEncoding.DecodeString(handle)
	fields := strings.Fields(string(text))
	if err != nil || len(fields) != 4 {
		return receipt{}, false
	}
	sequence, sequenceErr := strconv.ParseUint(fields[2], 10, 64)
	receive, receiveErr := strconv.Atoi(fields[3])
	return receipt{fields[0], fields[1], sequence, receive}, sequenceErr == nil && receiveErr == nil
}

// find returns the message that a receipt handle refers to, or nil if the message has gone.
// latest is true if the handle came from the message's latest receive.
func (q *queue) find(handle string) (m *message, latest bool, _ *apiError) {
	r, ok := parseReceipt(handle)
	if !ok || r.queue != q.name {
		return nil, false, refuse(codeBadHandle, "The input receipt handle %q is not a valid receipt handle.", handle)
	}
	m = q.messages[r.sequence]
	return m, m != nil && m.receives == r.receive, nil
}

func (s *Server) deleteMessage(q *queue, _ *request, e entry) (result, *apiError) {
	m, latest, err := q.find(e.ReceiptHandle)
	switch {
	case m == nil:
		return result{}, err
	case q.fifo && (!latest || m.state != inFlight):
		return result{}, refuse(codeInvalidParameter, "The parameter ReceiptHandle is invalid. Reason: The receipt handle has expired.")
	case latest:
		q.remove(m)
	}
	return result{}, nil
}

func (s *Server) changeVisibility(q *queue, req *request, e entry) (result, *apiError) {
	allowed := numberAttributes[attrVisibility]
	timeout := valueOr(e.VisibilityTimeout, 0) // the SDK leaves out a zero
	until := req.now.Add(seconds(timeout))
	m, latest, err := q.find(e.ReceiptHandle)
	switch {
	case err != nil:
		return result{}, err
	case !allowed.allow(timeout):
		return result{}, refuse(codeInvalidParameter, "VisibilityTimeout must be from 0 to 43200.")
	case !latest:
		return result{}, refuse(codeInvalidParameter, "The parameter ReceiptHandle is invalid. Reason: Message does not exist or is not available for visibility timeout change.")
	case m.state != inFlight:
		return result{}, refuse(codeNotInFlight, "The message is not in flight.")
	case until.Sub(m.receivedAt) > seconds(allowed.most):
		return result{}, refuse(codeInvalidParameter, "Value %d for parameter VisibilityTimeout is invalid. Reason: Total VisibilityTimeout for the message is beyond the limit [43200 seconds].", timeout)
	}
	q.setState(m, inFlight, until)
	return result{}, nil
}
