package sqs

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"
)

// Direct is a client whose most frequent calls bypass the SDK and JSON, which cost far more CPU than
// the server itself. The server's limits and hook still apply. Those calls send no trace header.
type Direct struct {
	*sqs.Client
	server *Server
}

// Direct returns a client for tests that make millions of calls.
func (s *Server) Direct() Direct { return Direct{s.Client(), s} }

func call[Result any](ctx context.Context, s *Server, req *request) (result Result, _ error) {
	if err := ctx.Err(); err != nil {
		return result, err
	}
	answer, refusal := s.handle(ctx, req)
	if refusal != nil {
		return result, cmp.Or[error](ctx.Err(), &smithy.GenericAPIError{Code: refusal.code.legacy, Message: refusal.Message})
	}
	return answer.(Result), ctx.Err()
}

// callBatch converts a batch call's entries, and the results that it returns.
func callBatch[In, Out any](ctx context.Context, s *Server, action, url string, entries []In, in func(In) entry, out func(result) Out) (ok []Out, failed []types.BatchResultErrorEntry, _ error) {
	req := &request{action: action, QueueURL: url}
	for _, e := range entries {
		req.Entries = append(req.Entries, in(e))
	}
	results, err := call[batchResult](ctx, s, req)
	for _, r := range results.Successful {
		ok = append(ok, out(r))
	}
	for _, f := range results.Failed {
		failed = append(failed, types.BatchResultErrorEntry{Id: &f.ID, Code: &f.Code, Message: &f.Message, SenderFault: f.SenderFault})
	}
	return ok, failed, err
}

// SendMessageBatch works like the SDK's method, but ignores system attributes.
func (d Direct) SendMessageBatch(ctx context.Context, in *sqs.SendMessageBatchInput, _ ...func(*sqs.Options)) (*sqs.SendMessageBatchOutput, error) {
	ok, failed, err := callBatch(ctx, d.server, "SendMessageBatch", *in.QueueUrl, in.Entries, func(e types.SendMessageBatchRequestEntry) entry {
		attributes := map[string]attribute{}
		for name, a := range e.MessageAttributes {
			attributes[name] = attribute{*a.DataType, valueOr(a.StringValue, ""), a.BinaryValue}
		}
		return entry{ID: *e.Id, MessageBody: *e.MessageBody, DelaySeconds: new(int(e.DelaySeconds)), MessageAttributes: attributes, GroupID: e.MessageGroupId, DeduplicationID: e.MessageDeduplicationId}
	}, func(r result) types.SendMessageBatchResultEntry {
		return types.SendMessageBatchResultEntry{Id: &r.ID, MessageId: &r.MessageID}
	})
	return &sqs.SendMessageBatchOutput{Successful: ok, Failed: failed}, err
}

// DeleteMessageBatch works like the SDK's method.
func (d Direct) DeleteMessageBatch(ctx context.Context, in *sqs.DeleteMessageBatchInput, _ ...func(*sqs.Options)) (*sqs.DeleteMessageBatchOutput, error) {
	ok, failed, err := callBatch(ctx, d.server, "DeleteMessageBatch", *in.QueueUrl, in.Entries, func(e types.DeleteMessageBatchRequestEntry) entry {
		return entry{ID: *e.Id, ReceiptHandle: *e.ReceiptHandle}
	}, func(r result) types.DeleteMessageBatchResultEntry {
		return types.DeleteMessageBatchResultEntry{Id: &r.ID}
	})
	return &sqs.DeleteMessageBatchOutput{Successful: ok, Failed: failed}, err
}

// ChangeMessageVisibilityBatch works like the SDK's method.
func (d Direct) ChangeMessageVisibilityBatch(ctx context.Context, in *sqs.ChangeMessageVisibilityBatchInput, _ ...func(*sqs.Options)) (*sqs.ChangeMessageVisibilityBatchOutput, error) {
	ok, failed, err := callBatch(ctx, d.server, "ChangeMessageVisibilityBatch", *in.QueueUrl, in.Entries, func(e types.ChangeMessageVisibilityBatchRequestEntry) entry {
		return entry{ID: *e.Id, ReceiptHandle: *e.ReceiptHandle, VisibilityTimeout: new(int(e.VisibilityTimeout))}
	}, func(r result) types.ChangeMessageVisibilityBatchResultEntry {
		return types.ChangeMessageVisibilityBatchResultEntry{Id: &r.ID}
	})
	return &sqs.ChangeMessageVisibilityBatchOutput{Successful: ok, Failed: failed}, err
}

// ReceiveMessage works like the SDK's method, but always returns every attribute and uses
// the queue's visibility timeout, as a poller needs.
func (d Direct) ReceiveMessage(ctx context.Context, in *sqs.ReceiveMessageInput, _ ...func(*sqs.Options)) (*sqs.ReceiveMessageOutput, error) {
	all, out := []string{"All"}, &sqs.ReceiveMessageOutput{}
	p, err := call[poll](ctx, d.server, &request{
		action: "ReceiveMessage", QueueURL: *in.QueueUrl, AttributeNames: all, MessageAttributeNames: all,
		MaxNumberOfMessages: new(int(in.MaxNumberOfMessages)), WaitTimeSeconds: new(int(in.WaitTimeSeconds)),
	})
	for _, m := range p.Messages {
		attributes := map[string]types.MessageAttributeValue{}
		for name, a := range m.MessageAttributes {
			attributes[name] = AttributeValue(a.DataType, a.StringValue+string(a.BinaryValue))
		}
		out.Messages = append(out.Messages, types.Message{
			MessageId: &m.MessageID, ReceiptHandle: &m.ReceiptHandle, Body: &m.Body, MD5OfBody: &m.MD5OfBody, Attributes: m.Attributes, MessageAttributes: attributes,
		})
	}
	return out, err
}
