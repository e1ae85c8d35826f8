package publish

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-lambda-go/events"

	"github.com/siding-dlq/siding/shared/internal/wire"
	"github.com/siding-dlq/siding/shared/publisher"
)

// request is the JSON body of a call to the publish function.
type request struct {
	Key, Consumer, Topic, RoutingKey, Delay, TTL, Priority, DeduplicationID string

	Message    json.RawMessage
	Attributes map[string]string
	DelayLevel int
}

// parse decodes a request. Field names must match exactly, so that a misspelt delay is an error
// and not a message sent at once.
func parse(event events.LambdaFunctionURLRequest) (r request, err error) {
	body := []byte(event.Body)
	if event.IsBase64Encoded {
		if body, err = base64.StdEncoding.DecodeString(event.Body); err != nil {
			return r, fmt.Errorf("the request is not the base64 that it claims to be: %w", err)
		}
	}
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		return r, errors.New(`the request must be a JSON object such as {"key":"k","message":"text"}`)
	}
	var members map[string]json.RawMessage
	if err = json.Unmarshal(body, &members); err == nil {
		err = wire.CheckUnambiguous(body)
	}
	if err != nil {
		return r, fmt.Errorf("the request is not valid JSON: %.300s", err.Error())
	}
	fields := map[string]any{
		"key": &r.Key, "message": &r.Message, "attributes": &r.Attributes, "consumer": &r.Consumer, "topic": &r.Topic,
		"routing_key": &r.RoutingKey, "delay": &r.Delay, "delay_level": &r.DelayLevel, "ttl": &r.TTL, "priority": &r.Priority,
		"deduplication_id": &r.DeduplicationID,
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if fields[name] == nil {
			return r, fmt.Errorf("unknown field %.80q: choose from %s", name, strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
		}
		if json.Unmarshal(members[name], fields[name]) != nil {
			return r, fmt.Errorf("%q has the wrong type: delay_level is a whole number, attributes an object of strings, and the rest strings", name)
		}
	}
	return r, nil
}

func (r request) message() (m publisher.Message, err error) {
	m = publisher.Message{
		Key: r.Key, Attributes: r.Attributes, DeduplicationID: r.DeduplicationID,
		RoutingKey: r.RoutingKey, DelayLevel: r.DelayLevel, Priority: r.Priority,
	}
	switch {
	case len(r.Message) == 0 || string(r.Message) == "null":
		return m, errors.New("message is missing: give a string, or any JSON to be sent as it is written")
	case r.Message[0] == '"':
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
