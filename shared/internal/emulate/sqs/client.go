package sqs

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// Client returns an SDK client that calls s on the caller's goroutine, with no
// socket. It does not retry, so a hook's fault reaches the caller.
func (s *Server) Client() *sqs.Client {
	return sqs.New(sqs.Options{
		Region:       Region,
		BaseEndpoint: aws.String("http://sqs.invalid"),
		Credentials:  aws.AnonymousCredentials{},
		Retryer:      aws.NopRetryer{},
		HTTPClient:   inProcess{s},
	})
}

type inProcess struct{ handler http.Handler }

func (c inProcess) Do(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	r = r.WithContext(r.Context())
	r.Host = r.URL.Host
	w := httptest.NewRecorder()
	c.handler.ServeHTTP(w, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	response := w.Result()
	response.ContentLength, response.Request = int64(w.Body.Len()), r
	return response, nil
}

// CreateQueue creates a queue with the given SQS attributes.
func (s *Server) CreateQueue(ctx context.Context, name string, attributes map[string]string) error {
	if _, err := call[any](ctx, s, &request{action: "CreateQueue", QueueName: name, Attributes: attributes}); err != nil {
		return fmt.Errorf("create queue %s: %w", name, err)
	}
	return nil
}

// UpdateQueue sets a queue's attributes as a CloudFormation update does. If they omit
// MaximumMessageSize, it becomes 256 KiB, although a new queue's default is 1 MiB.
func (s *Server) UpdateQueue(ctx context.Context, name string, attributes map[string]string) error {
	changes := map[string]string{attrMaxSize: strconv.Itoa(256 << 10)}
	maps.Copy(changes, attributes)
	if _, err := call[any](ctx, s, &request{action: "SetQueueAttributes", QueueName: name, Attributes: changes}); err != nil {
		return fmt.Errorf("update queue %s: %w", name, err)
	}
	return nil
}

// AttributeValue returns a message attribute in the SDK's form.
func AttributeValue(dataType, value string) types.MessageAttributeValue {
	if strings.HasPrefix(dataType, "Binary") {
		return types.MessageAttributeValue{DataType: &dataType, BinaryValue: []byte(value)}
	}
	return types.MessageAttributeValue{DataType: &dataType, StringValue: &value}
}
