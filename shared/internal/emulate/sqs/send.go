package sqs

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"time"

	"github.com/google/uuid"
)

const (
	maxMessageBytes     = 1 << 20
	deduplicationWindow = 5 * time.Minute
	traceAttribute      = "AWSTraceHeader"
)

// TokenPattern matches a valid group id or deduplication id, in SQS and in SNS.
var TokenPattern = regexp.MustCompile(`^[!-~]{1,128}$`)

func (s *Server) sendBatch(q *queue, req *request) (any, *apiError) {
	total := 0
	for _, e := range req.Entries {
		if err := q.checkRequiredIDs(e); err != nil {
			return nil, err
		}
		total += e.size()
	}
	if total > maxMessageBytes {
		return nil, refuse(codeBatchTooLong, "Batch requests cannot be longer than %d bytes. You have sent %d bytes.", maxMessageBytes, total)
	}
	return batch((*Server).send)(s, q, req)
}

func (s *Server) send(q *queue, req *request, e entry) (result, *apiError) {
	if err := cmp.Or(q.checkRequiredIDs(e), q.checkParameters(e), checkContents(e)); err != nil {
		return result{}, err
	}
	sent := result{MD5OfMessageBody: md5Hex([]byte(e.MessageBody)), MD5OfMessageAttributes: attributesMD5(e.MessageAttributes)}
	c := content{
		body:       e.MessageBody,
		bodyMD5:    sent.MD5OfMessageBody,
		attributes: trimNumbers(e.MessageAttributes),
		groupID:    valueOr(e.GroupID, ""),
		trace:      cmp.Or(e.MessageSystemAttributes[traceAttribute].StringValue, req.trace),
		sentAt:     req.now,
	}
	var key string
	if q.fifo {
		c.deduplicationID, key = q.deduplication(e)
		if first, repeated := q.recentResults[key]; repeated {
			sent.MessageID, sent.SequenceNumber = first.MessageID, first.SequenceNumber
			return sent, nil
		}
	}
	id, err := uuid.NewRandomFromReader(s.rand)
	if err != nil {
		return result{}, refuse(codeInternal, "No message id: %v.", err)
	}
	c.id, sent.MessageID = id.String(), id.String()
	m := s.enqueue(q, c)
	delay := valueOr(e.DelaySeconds, q.number(attrDelay))
	if q.fifo {
		delay = q.number(attrDelay)
		sent.SequenceNumber = m.sequenceNumber()
		q.recentResults[key], q.recent = sent, append(q.recent, recentSend{key, req.now})
	}
	if delay > 0 {
		q.setState(m, delayed, req.now.Add(seconds(delay)))
	}
	return sent, nil
}

func (s *Server) enqueue(q *queue, c content) *message {
	s.sequence++
	return q.add(c, s.sequence)
}

// sequenceNumber returns a 20-digit number. As on SQS, it is too large for an int64.
func (m *message) sequenceNumber() string { return fmt.Sprintf("19%018d", m.sequence) }

// checkRequiredIDs refuses a FIFO message that lacks a group id or a deduplication id. SQS fails the whole batch for either.
func (q *queue) checkRequiredIDs(e entry) *apiError {
	switch {
	case !q.fifo:
		return nil
	case e.GroupID == nil:
		return refuse(codeMissingParameter, "The request must contain the parameter MessageGroupId.")
	case e.DeduplicationID == nil && q.attributes[attrContentDedup] != "true":
		return refuse(codeInvalidParameter, "The queue should either have ContentBasedDeduplication enabled or MessageDeduplicationId provided explicitly.")
	}
	return nil
}

func (q *queue) checkParameters(e entry) *apiError {
	delay := valueOr(e.DelaySeconds, 0)
	switch {
	case e.MessageBody == "":
		return refuse(codeMissingParameter, "The request must contain the parameter MessageBody.")
	case e.size() > q.number(attrMaxSize):
		return refuse(codeInvalidParameter, "One or more parameters are invalid. Reason: Message must be shorter than %d bytes.", q.number(attrMaxSize))
	case !numberAttributes[attrDelay].allow(delay):
		return refuse(codeInvalidParameter, "Value %d for parameter DelaySeconds is invalid. Reason: it must be from 0 to 900.", delay)
	case q.fifo && delay != 0:
		return refuse(codeInvalidParameter, "The parameter DelaySeconds is not valid for this queue type.")
	case !q.fifo && e.DeduplicationID != nil:
		return refuse(codeInvalidParameter, "The parameter MessageDeduplicationId is not valid for this queue type.")
	case e.GroupID != nil && !TokenPattern.MatchString(*e.GroupID):
		return refuse(codeInvalidParameter, "MessageGroupId has 1 to 128 ASCII letters, digits or punctuation marks.")
	case e.DeduplicationID != nil && !TokenPattern.MatchString(*e.DeduplicationID):
		return refuse(codeInvalidParameter, "MessageDeduplicationId has 1 to 128 ASCII letters, digits or punctuation marks.")
	}
	return nil
}

// deduplication returns a FIFO send's deduplication id, and the key under which
// duplicates are detected.
func (q *queue) deduplication(e entry) (id, key string) {
	if id = valueOr(e.DeduplicationID, ""); id == "" {
		sum := sha256.Sum256([]byte(e.MessageBody))
		id = hex.EncodeToString(sum[:])
	}
	if q.attributes[attrDedupScope] == "messageGroup" {
		return id, *e.GroupID + " " + id
	}
	return id, id
}

// recentSend is a FIFO queue's send within the deduplication window.
type recentSend struct {
	key string
	at  time.Time
}
