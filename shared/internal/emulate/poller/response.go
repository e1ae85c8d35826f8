package poller

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// ErrBadResponse marks a response for which Lambda fails the whole batch.
var ErrBadResponse = errors.New("not a partial batch response")

// listedIn returns the itemIdentifier of each failure in a function's response.
func listedIn(response []byte) ([]json.RawMessage, error) {
	if len(bytes.TrimSpace(response)) == 0 {
		return nil, nil
	}
	// Maps, because Lambda matches keys exactly and encoding/json's structs do not.
	var top map[string]json.RawMessage
	if err := json.Unmarshal(response, &top); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadResponse, err)
	}
	var failures []map[string]json.RawMessage
	if list, ok := top["batchItemFailures"]; ok {
		if err := json.Unmarshal(list, &failures); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrBadResponse, err)
		}
	}
	identifiers := make([]json.RawMessage, len(failures))
	for i, failure := range failures {
		identifiers[i] = failure["itemIdentifier"]
	}
	return identifiers, nil
}

// succeeded returns the records that a function's response lets Lambda delete.
func succeeded(records []record, response []byte) ([]record, error) {
	identifiers, err := listedIn(response)
	if err != nil {
		return nil, err
	}
	failed := make(map[string]bool, len(records))
	for _, r := range records {
		failed[r.id] = false
	}
	for i, identifier := range identifiers {
		var id string
		err := json.Unmarshal(identifier, &id)
		if _, inBatch := failed[id]; err != nil || !inBatch {
			return nil, fmt.Errorf("%w: failure %d has no itemIdentifier from the batch", ErrBadResponse, i+1)
		}
		failed[id] = true
	}
	return slices.DeleteFunc(slices.Clone(records), func(r record) bool { return failed[r.id] }), nil
}
