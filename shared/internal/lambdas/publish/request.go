package publish

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/aws/aws-lambda-go/events"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/siding-dlq/siding/shared/publisher"
)

type request struct {
	Key        string            `json:"key"`
	Message    jsontext.Value    `json:"message"`
	Attributes map[string]string `json:"attributes"`
	Consumer   string            `json:"consumer"`
	Topic      string            `json:"topic"`
	RoutingKey string            `json:"routing_key"`
	Delay      string            `json:"delay"`
	DelayLevel int               `json:"delay_level"`
	TTL        string            `json:"ttl"`
	Priority   string            `json:"priority"`
}

// parse is strict: a misspelt delay must not mean none, and text that is not
// Unicode must not be mended into another body.
func parse(event events.LambdaFunctionURLRequest) (r request, err error) {
	body := []byte(event.Body)
	if event.IsBase64Encoded {
		if body, err = base64.StdEncoding.DecodeString(event.Body); err != nil {
			return r, fmt.Errorf("the request is not the base64 that it claims to be: %w", err)
		}
	}
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	if jsontext.Value(body).Kind() != '{' {
		return r, errors.New(`the request must be a JSON object such as {"key":"k","message":"text"}`)
	}
	err = json.Unmarshal(body, &r, json.RejectUnknownMembers(true))
	wrong, isWrong := errors.AsType[*json.SemanticError](err)
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return r, fmt.Errorf("unknown field %.80q: choose from key, message, attributes, consumer, topic, routing_key, delay, delay_level, ttl, priority",
			wrong.JSONPointer.LastToken())
	case isWrong:
		return r, fmt.Errorf("%.80q has the wrong type: delay_level is a whole number, attributes an object of strings, and the rest strings",
			wrong.JSONPointer.LastToken())
	case err != nil:
		return r, fmt.Errorf("the request is not valid JSON: %.300s", err.Error())
	}
	return r, nil
}

func (r request) message() (m publisher.Message, err error) {
	m = publisher.Message{Key: r.Key, Attributes: r.Attributes, RoutingKey: r.RoutingKey, DelayLevel: r.DelayLevel, Priority: r.Priority}
	switch r.Message.Kind() {
	case 0, 'n':
		return m, errors.New("message is missing: give a string, or any JSON to be sent as it is written")
	case '"':
		err = json.Unmarshal(r.Message, &m.Body)
	default:
		m.Body = string(r.Message)
	}
	if r.Delay != "" && err == nil {
		if m.Delay, m.At, err = publisher.ParseDelay(r.Delay); err != nil {
			return m, fmt.Errorf("delay: %w", err)
		}
	}
	if r.TTL != "" && err == nil {
		if m.TTL, err = publisher.ParseTTL(r.TTL); err != nil {
			return m, fmt.Errorf("ttl: %w", err)
		}
	}
	return m, err
}
