package handoff

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// maxBodyBytes leaves room for the attributes that name the kind and count hops.
const maxBodyBytes = sqsio.MaxBytes - 64

// Sender sends one consumer's documents. Its methods return one error for each document. That error is nil only if SQS accepted
// the document. On a FIFO queue, documents with the same key keep their order. If one of them fails, the key's later documents
// are not sent.
type Sender struct {
	SQS    sqsio.Client
	Spills Spills
	Queues settings.Queues
}

// SendLetters sends letters to the DLQ.
func (s Sender) SendLetters(ctx context.Context, letters []letter.Letter) []error {
	drafts := make([]draft, len(letters))
	for i, l := range letters {
		stored := &storedLetter{Letter: l}
		drafts[i] = draft{stored, &stored.Message, &stored.spilled, 0}
	}
	return s.send(ctx, s.Queues.DLQ, KindLetter, drafts)
}

// SendEnvelopes sends envelopes to the retry queue. An envelope with a long wait goes to the timer's queue instead, if the
// consumer has one. On a standard queue, each envelope is delayed for as much of its wait as SQS allows.
func (s Sender) SendEnvelopes(ctx context.Context, envelopes []Envelope, now time.Time) []error {
	drafts, positions := map[settings.Queue][]draft{}, map[settings.Queue][]int{}
	for i, envelope := range envelopes {
		stored := envelope.stored()
		queue, delay := s.Queues.Retry, max(envelope.History.NotBefore.Sub(now), 0)
		if hop, timed := timerHop(delay); timed && s.Queues.Timer.URL != "" {
			queue, delay = s.Queues.Timer, hop
		}
		drafts[queue] = append(drafts[queue], draft{stored, &stored.Message, &stored.spilled, delay})
		positions[queue] = append(positions[queue], i)
	}
	errs := make([]error, len(envelopes))
	for _, queue := range []settings.Queue{s.Queues.Retry, s.Queues.Timer} {
		for i, err := range s.send(ctx, queue, KindEnvelope, drafts[queue]) {
			errs[positions[queue][i]] = err
		}
	}
	return errs
}

// KeptUntil returns the time until which the retry queue is sure to keep a message sent now.
func (s Sender) KeptUntil(now time.Time) time.Time {
	return now.Add(retry.UsableRetention(s.Queues.Retry.Retention))
}

// draft is a document to send, with pointers to the fields that change if its message is spilled.
type draft struct {
	document any
	message  *message.Message
	spilled  *spilled
	delay    time.Duration
}

func (s Sender) send(ctx context.Context, queue settings.Queue, kind Kind, drafts []draft) []error {
	errs := make([]error, len(drafts))
	var outgoing []sqsio.Outgoing
	var positions []int
	stopped := map[string]bool{}
	for i, d := range drafts {
		out, err := s.wrap(ctx, queue, kind, d)
		if err == nil && stopped[out.GroupID] {
			err = sqsio.ErrHeldBack
		}
		if errs[i] = err; err != nil {
			stopped[out.GroupID] = queue.FIFO
			continue
		}
		outgoing, positions = append(outgoing, out), append(positions, i)
	}
	for i, sent := range s.SQS.Send(ctx, queue.URL, outgoing) {
		errs[positions[i]] = sent.Err
	}
	return errs
}

func (s Sender) wrap(ctx context.Context, queue settings.Queue, kind Kind, d draft) (sqsio.Outgoing, error) {
	out := sqsio.Outgoing{Attributes: map[string]types.MessageAttributeValue{kindAttribute: text(string(kind))}}
	if queue.FIFO {
		// A FIFO queue drops a repeated id silently, so each send gets a new id.
		out.GroupID, out.DeduplicationID = groupOf(*d.message), rand.Text()
	} else {
		out.Delay = d.delay
	}
	body, err := message.Marshal(d.document)
	if err == nil && len(body) > maxBodyBytes {
		out.Body, err = s.Spills.spill(ctx, d)
		return out, err
	}
	out.Body = string(body)
	out.Spill = func(ctx context.Context) (string, error) { return s.Spills.spill(ctx, d) }
	return out, err
}

func text(value string) types.MessageAttributeValue {
	return types.MessageAttributeValue{DataType: aws.String("String"), StringValue: &value}
}

// groupOf returns a message's FIFO group. It is a hash, because a key can contain characters that are
// not allowed in a group id.
func groupOf(m message.Message) string {
	if m.Key == "" {
		return hashOf([]byte(m.ID))
	}
	return hashOf([]byte(m.Key))
}
