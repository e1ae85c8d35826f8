// Package publish is the publish function: POST /api/message/send on a Lambda
// function URL, for producers that have no SQS or Kafka client.
package publish

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/redact"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/publisher"
	"github.com/siding-dlq/siding/shared/settings"
)

// Path is the only URL path that the function serves.
const Path = "/api/message/send"

// Start runs the API as this Lambda function. It does not return.
func Start(drivers ...publisher.Driver) {
	s, err := settings.FromEnv[settings.Publish]()
	awsdeps.ExitIf(err, "publish function")
	p, err := publisher.FromEnv(context.Background(), drivers...)
	awsdeps.ExitIf(err, "publish function")
	lambda.Start(API{Publisher: p, Default: s.Default, Log: slog.New(slog.NewJSONHandler(os.Stdout, nil))}.Handle)
}

// API answers requests. The function URL has authenticated them.
type API struct {
	Publisher *publisher.Publisher
	// Default is the target of a request that names none.
	Default string
	Log     *slog.Logger
}

// answer is the JSON body of a response. It has an ID, a LetterID or an Error.
type answer struct {
	ID       string `json:"id,omitempty"`
	LetterID string `json:"letter_id,omitempty"`
	Error    string `json:"error,omitempty"`
}

// Handle publishes one request's message.
func (a API) Handle(ctx context.Context, event events.LambdaFunctionURLRequest) (events.LambdaFunctionURLResponse, error) {
	ctx, cancel := awsdeps.WithEarlyDeadline(ctx)
	defer cancel()
	status, body := a.serve(ctx, event)
	headers := map[string]string{"Content-Type": "application/json", "X-Content-Type-Options": "nosniff"}
	switch status {
	case http.StatusMethodNotAllowed:
		headers["Allow"] = http.MethodPost
	case http.StatusTooManyRequests:
		headers["Retry-After"] = "1"
	}
	text, err := message.Marshal(body)
	return events.LambdaFunctionURLResponse{StatusCode: status, Headers: headers, Body: string(text) + "\n"}, err
}

func (a API) serve(ctx context.Context, event events.LambdaFunctionURLRequest) (int, answer) {
	refuse := func(status int, err error) (int, answer) { return status, answer{Error: err.Error()} }
	switch {
	case event.RawPath != Path:
		return refuse(http.StatusNotFound, errors.New("the only path is "+Path))
	case event.RequestContext.HTTP.Method != http.MethodPost:
		return refuse(http.StatusMethodNotAllowed, errors.New("the only method is POST"))
	}
	r, err := parse(event)
	if err != nil {
		return refuse(http.StatusBadRequest, err)
	}
	to, err := a.targetOf(r)
	if errors.Is(err, publisher.ErrUnknownTarget) {
		return refuse(http.StatusNotFound, err)
	}
	m, messageErr := r.message()
	if err := errors.Join(err, messageErr); err != nil {
		return refuse(http.StatusBadRequest, err)
	}

	result, err := a.Publisher.Send(ctx, to, m)
	invalid, isInvalid := errors.AsType[*publisher.InvalidError](err)
	if isInvalid {
		err = invalid.Err
	}
	_, full := errors.AsType[*publisher.OverflowError](err)
	switch {
	case result.DeadLettered:
		return http.StatusAccepted, answer{LetterID: result.ID}
	case err == nil:
		return http.StatusOK, answer{ID: result.ID}
	case errors.Is(err, publisher.ErrTooLarge):
		return refuse(http.StatusRequestEntityTooLarge, err)
	case isInvalid:
		return refuse(http.StatusBadRequest, err)
	}
	// The error names the account's resources, so it is logged and not sent to the caller.
	request := awsdeps.RequestID(ctx)
	a.Log.Error("a message was not published", "target", to, "request_id", request, "error", redact.Secrets(err.Error()))
	if full {
		return refuse(http.StatusTooManyRequests, fmt.Errorf("the queue of %s is at its max_length; try again later", to))
	}
	return refuse(http.StatusBadGateway, fmt.Errorf("%s did not confirm the message, though it may have it; try again. The function's log has the cause, under request %s", to, request))
}

func (a API) targetOf(r request) (string, error) {
	switch {
	case r.Consumer != "" && r.Topic != "":
		return "", errors.New("give a consumer or a topic, not both")
	case r.Consumer == "" && r.Topic == "" && a.Default == "":
		return "", errors.New("give a consumer or a topic, as the stage file has no publish.default")
	case r.Consumer == "" && r.Topic == "":
		return a.Default, nil
	}
	name := r.Consumer + r.Topic
	switch target, err := a.Publisher.Target(name); {
	case err != nil:
		return "", err
	case target.TopicARN != "" && r.Topic == "":
		return "", fmt.Errorf("%s is a topic, not a consumer", name)
	case target.TopicARN == "" && r.Topic != "":
		return "", fmt.Errorf("%s is a consumer, not a topic", name)
	}
	return name, nil
}
