package poller

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// ErrBadResponse marks a response for which Lambda fails the whole batch.
var ErrBadResponse = errors.New("not a partial batch response")

// splitBatch separates the records that a function's response lists as failed from
// the others. idOf identifies a record, and parseID reads an itemIdentifier.
func splitBatch[R any, ID comparable](batch []R, response []byte, idOf func(R) ID, parseID func(json.RawMessage) (ID, error)) (done, failed []R, err error) {
	// These are maps because Lambda matches keys exactly, and a struct would ignore case.
	var top map[string]json.RawMessage
	var failures []map[string]json.RawMessage
	if len(bytes.TrimSpace(response)) > 0 {
		err = json.Unmarshal(response, &top)
	}
	if list, ok := top["batchItemFailures"]; ok && err == nil {
		err = json.Unmarshal(list, &failures)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrBadResponse, err)
	}
	listed := make(map[ID]bool, len(batch))
	for _, r := range batch {
		listed[idOf(r)] = false
	}
	for i, failure := range failures {
		id, err := parseID(failure["itemIdentifier"])
		if _, inBatch := listed[id]; err != nil || !inBatch {
			return nil, nil, fmt.Errorf("%w: failure %d has no itemIdentifier from the batch", ErrBadResponse, i+1)
		}
		listed[id] = true
	}
	for _, r := range batch {
		if listed[idOf(r)] {
			failed = append(failed, r)
		} else {
			done = append(done, r)
		}
	}
	return done, failed, nil
}

// parseText reads an itemIdentifier that is a string: an SQS message's id, or a sequence number.
func parseText(identifier json.RawMessage) (id string, err error) {
	err = json.Unmarshal(identifier, &id)
	return id, err
}
