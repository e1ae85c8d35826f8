package sqs

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
)

type received struct {
	MessageID              string `json:"MessageId"`
	ReceiptHandle          string
	Body                   string
	MD5OfBody              string
	Attributes             map[string]string    `json:",omitempty"`
	MessageAttributes      map[string]attribute `json:",omitempty"`
	MD5OfMessageAttributes string               `json:",omitempty"`
}

// poll is the result of one attempt to receive. If it is empty, it says how long to wait.
type poll struct {
	Messages []received `json:",omitempty"`

	wait    time.Duration
	changed <-chan struct{}
	// nextVisible is the time until a hidden message becomes visible, at most wait.
	nextVisible time.Duration
}

func (s *Server) receive(ctx context.Context, req *request) (any, *apiError) {
	started := time.Now()
	for {
		p, err := s.poll(req)
		left := p.wait - time.Since(started)
		if err != nil || len(p.Messages) > 0 || left <= 0 {
			return p, err
		}
		select {
		case <-ctx.Done():
		case <-p.changed:
		case <-time.After(min(left, p.nextVisible)):
		}
		if ctx.Err() != nil {
			return p, nil
		}
	}
}

func (s *Server) poll(req *request) (poll, *apiError) {
	s.mu.Lock()
	defer s.mu.Unlock()
	req.now = s.now()
	q, err := s.queueOf(req)
	if err != nil {
		return poll{}, err
	}
	limit := valueOr(req.MaxNumberOfMessages, 1)
	wait := valueOr(req.WaitTimeSeconds, q.number(attrWait))
	visibility := valueOr(req.VisibilityTimeout, q.number(attrVisibility))
	switch {
	case limit < 1 || limit > maxBatchEntries:
		return poll{}, refuse(codeInvalidParameter, "MaxNumberOfMessages must be from 1 to 10.")
	case !numberAttributes[attrWait].allow(wait):
		return poll{}, refuse(codeInvalidParameter, "WaitTimeSeconds must be from 0 to 20.")
	case !numberAttributes[attrVisibility].allow(visibility):
		return poll{}, refuse(codeInvalidParameter, "VisibilityTimeout must be from 0 to 43200.")
	case !q.fifo && wait == 0 && q.count[inFlight] >= s.limits.InFlight:
		return poll{}, refuse(codeOverLimit, "The queue has %d messages in flight.", s.limits.InFlight)
	}
	p := poll{wait: seconds(wait), nextVisible: seconds(wait)}
	for _, m := range s.take(q, min(limit, s.limits.InFlight-q.count[inFlight]), req.now, seconds(visibility)) {
		p.Messages = append(p.Messages, q.describe(m, req))
	}
	if len(p.Messages) == 0 && wait > 0 {
		if q.changed == nil {
			q.changed = make(chan struct{})
		}
		p.changed = q.changed
		if m, ok := q.hidden.first(); ok {
			p.nextVisible = min(p.wait, m.visibleAt.Sub(req.now))
		}
	}
	return p, nil
}

// take puts up to limit messages in flight. It takes as many as it can from one group before it moves to the next.
func (s *Server) take(q *queue, limit int, now time.Time, visibility time.Duration) []*message {
	var taken []*message
	for g, ok := q.ready.first(); ok && len(taken) < limit; g, ok = q.ready.first() {
		for next := g.messages.Front(); next != nil && len(taken) < limit; {
			m := next.Value.(*message)
			if next = next.Next(); m.state != visible || m.pastLookAhead != nil {
				break
			}
			if s.redrive(q, m, now) {
				continue
			}
			m.receives++
			m.receivedAt = now
			if m.firstReceivedAt.IsZero() {
				m.firstReceivedAt = now
			}
			q.setState(m, inFlight, now.Add(visibility))
			taken = append(taken, m)
		}
	}
	return taken
}

// redrive moves m to the dead-letter queue if it has used up its receives.
func (s *Server) redrive(q *queue, m *message, now time.Time) (moved bool) {
	dlq := s.queues[q.dlq]
	if dlq == nil || m.receives < q.maxReceives {
		return false
	}
	q.remove(m)
	c := m.content
	c.sourceARN = ARN(q.name)
	if dlq.fifo {
		c.sentAt, c.deduplicationID = now, c.id
	}
	s.enqueue(dlq, c)
	return true
}

func (q *queue) describe(m *message, req *request) received {
	system := map[string]string{
		"SenderId":                         Account,
		"SentTimestamp":                    strconv.FormatInt(m.sentAt.UnixMilli(), 10),
		"ApproximateFirstReceiveTimestamp": strconv.FormatInt(m.firstReceivedAt.UnixMilli(), 10),
		"ApproximateReceiveCount":          strconv.Itoa(m.receives),
		"MessageGroupId":                   m.groupID,
		"MessageDeduplicationId":           m.deduplicationID,
		"DeadLetterQueueSourceArn":         m.sourceARN,
		traceAttribute:                     m.trace,
	}
	if q.fifo {
		system["SequenceNumber"] = m.sequenceNumber()
	}
	attributes := map[string]attribute{}
	for name, a := range m.attributes {
		if slices.ContainsFunc(req.MessageAttributeNames, func(asked string) bool { return selects(asked, name) }) {
			attributes[name] = a
		}
	}
	return received{
		MessageID:              m.id,
		ReceiptHandle:          receipt{q.name, m.id, m.sequence, m.receives}.String(),
		Body:                   m.body,
		MD5OfBody:              m.bodyMD5,
		Attributes:             requested(system, slices.Concat(req.AttributeNames, req.MessageSystemAttributeNames)),
		MessageAttributes:      attributes,
		MD5OfMessageAttributes: attributesMD5(attributes),
	}
}

func selects(asked, name string) bool {
	prefix, wild := strings.CutSuffix(asked, ".*")
	return asked == "All" || asked == "*" || asked == name || wild && strings.HasPrefix(name, prefix)
}
