package dynamo

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
)

// This file handles BatchWriteItem and BatchGetItem. One invalid entry fails the whole batch.
// Throttled entries are returned as unprocessed. If every entry is throttled, the call fails instead.

// entry is one write or key of a batch.
type entry struct {
	tableName string
	json      json.RawMessage
	item      Item
}

// byTable holds the JSON of entries, by table name.
type byTable map[string][]json.RawMessage

// object is a JSON object whose fields are passed on as they came.
type object = map[string]json.RawMessage

func (p *Proxy) batchWrite(r *http.Request, body []byte, parts object) (*httptest.ResponseRecorder, error) {
	var entries []entry
	for name, part := range parts {
		var writes []json.RawMessage
		_ = json.Unmarshal(part, &writes) // the emulator refuses what is malformed
		for _, write := range writes {
			var w struct{ PutRequest, DeleteRequest request }
			_ = json.Unmarshal(write, &w) // with no key, it fails the check
			e := entry{tableName: name, json: write, item: w.PutRequest.Item}
			if e.item == nil {
				e.item = w.DeleteRequest.Key
			}
			entries = append(entries, e)
		}
	}
	admitted, throttled, err := p.admit(entries, func(t *table, e entry) bool { return t.Write(t.partitionOf(e.item), e.item.Size()) })
	switch {
	case err != nil:
		return nil, err
	case len(throttled) == 0:
		return p.forward(r, body), nil
	}
	response := p.forward(r, withField(body, "RequestItems", admitted))
	setUnprocessed(response, "UnprocessedItems", throttled)
	return response, nil
}

func (p *Proxy) batchGet(r *http.Request, body []byte, parts object) (*httptest.ResponseRecorder, error) {
	var entries []entry
	consistent := map[string]bool{}
	for name, part := range parts {
		var reads struct {
			Keys           []json.RawMessage
			ConsistentRead bool
		}
		_ = json.Unmarshal(part, &reads) // the emulator refuses what is malformed
		consistent[name] = reads.ConsistentRead
		for _, key := range reads.Keys {
			e := entry{tableName: name, json: key}
			_ = json.Unmarshal(key, &e.item) // with no key, it fails the check
			entries = append(entries, e)
		}
	}
	admitted, throttled, err := p.admit(entries, func(t *table, e entry) bool { return t.Read(t.partitionOf(e.item), consistent[e.tableName]) })
	if err != nil {
		return nil, err
	}
	partsFor := func(keys byTable) object {
		selected := object{}
		for name := range keys {
			selected[name] = withField(parts[name], "Keys", keys[name])
		}
		return selected
	}
	if len(throttled) > 0 {
		body = withField(body, "RequestItems", partsFor(admitted))
	}
	response := p.forward(r, body)
	var out struct{ Responses map[string][]Item }
	_ = json.Unmarshal(response.Body.Bytes(), &out) // an error has no items
	for name, items := range out.Responses {
		if t, ok := p.table(name); ok {
			for _, it := range items {
				t.Returned(t.partitionOf(it), it.Size(), consistent[name])
			}
		}
	}
	if len(throttled) > 0 {
		setUnprocessed(response, "UnprocessedKeys", partsFor(throttled))
	}
	return response, nil
}

// admit checks every entry, and then splits them by whether allow lets them through.
func (p *Proxy) admit(entries []entry, allow func(*table, entry) bool) (admitted, throttled byTable, _ error) {
	for _, e := range entries {
		if t, ok := p.table(e.tableName); ok {
			if err := t.Check(e.item); err != nil {
				return nil, nil, err
			}
		}
	}
	admitted, throttled = byTable{}, byTable{}
	for _, e := range entries {
		side := admitted
		if t, ok := p.table(e.tableName); ok && !allow(t, e) {
			side = throttled
		}
		side[e.tableName] = append(side[e.tableName], e.json)
	}
	if len(admitted) == 0 && len(throttled) > 0 {
		return nil, nil, ErrThrottled
	}
	return admitted, throttled, nil
}

func setUnprocessed(response *httptest.ResponseRecorder, field string, entries any) {
	if response.Code == http.StatusOK {
		response.Body = bytes.NewBuffer(withField(response.Body.Bytes(), field, entries))
		response.Header().Del("Content-Length")
		response.Header().Del("X-Amz-Crc32")
	}
}

// withField returns a JSON object with one field replaced.
func withField(text []byte, name string, value any) []byte {
	fields := object{}
	_ = json.Unmarshal(text, &fields) // it was read before, or written by the emulator
	fields[name] = encode(value)
	return encode(fields)
}
