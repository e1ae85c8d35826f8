package dynamo

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Change is a change to one item, in DynamoDB's JSON. An insert has no OldImage, and a delete has no NewImage.
type Change struct {
	Keys               json.RawMessage
	OldImage, NewImage json.RawMessage `json:",omitempty"`
	// Expired is true if the item was deleted because its time to live ended.
	Expired bool `json:",omitempty"`
}

// Changes is a proxy that gives an emulator's tables a change stream. It is needed because the
// emulator's own streams miss batch writes, transactions and expiry. After each write it reads
// the written items back, and reports each item that differs from the copy that it last saw.
type Changes struct {
	Emulator http.Handler
	// Streams maps a table's name to the function that receives its changes. The table need not exist yet.
	Streams map[string]func(Change)
	OnError func(error)

	// mu serialises the writes to the tables in Streams.
	mu    sync.Mutex
	items map[itemID]json.RawMessage
}

type itemID struct{ table, keys string }

// write has the fields that identify the items of a request. It also decodes one part of a batch or transaction.
type write struct {
	TableName     string
	Key, Item     object
	RequestItems  map[string][]map[string]write
	TransactItems []map[string]write
}

// writes returns the request's writes to the tables that have a stream.
func (c *Changes) writes(in write) (found []write) {
	for table, requests := range in.RequestItems {
		for _, request := range requests {
			for _, w := range request {
				found = append(found, c.writes(write{TableName: table, Key: w.Key, Item: w.Item})...)
			}
		}
	}
	for _, step := range in.TransactItems {
		for _, w := range step {
			found = append(found, c.writes(w)...)
		}
	}
	if c.Streams[in.TableName] != nil {
		found = append(found, in)
	}
	return found
}

// ServeHTTP passes one request on.
func (c *Changes) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var in write
	switch _, action, _ := strings.Cut(r.Header.Get("X-Amz-Target"), "."); action {
	case "PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem", "TransactWriteItems":
		body, _ := io.ReadAll(r.Body) // the emulator refuses what is cut short or malformed
		r.Body = io.NopCloser(bytes.NewReader(body))
		_ = json.Unmarshal(body, &in)
	}
	writes := c.writes(in)
	if len(writes) > 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		r = r.WithContext(context.WithoutCancel(r.Context())) // a cancelled write could land after the item is read back
	}
	c.Emulator.ServeHTTP(w, r)
	for _, written := range writes {
		// keysOf fails if the table does not exist or the key is wrong. Then the write failed too,
		// and there is nothing to report.
		if keys, err := c.keysOf(r.Context(), written); err == nil {
			c.refresh(r.Context(), itemID{written.TableName, keys}, false)
		}
	}
}

func (c *Changes) keysOf(ctx context.Context, w write) (string, error) {
	var out struct {
		Table struct {
			KeySchema []struct{ AttributeName string }
		}
	}
	if err := c.call(ctx, "DescribeTable", map[string]any{"TableName": w.TableName}, &out); err != nil {
		return "", err
	}
	keys := object{}
	for _, key := range out.Table.KeySchema {
		if keys[key.AttributeName] = w.Key[key.AttributeName]; w.Key == nil {
			keys[key.AttributeName] = w.Item[key.AttributeName]
		}
		if keys[key.AttributeName] == nil {
			return "", ErrInvalid
		}
	}
	return string(canonical(encode(keys))), nil
}

// canonical re-encodes JSON, so that equal values have equal text. It returns nil for null or invalid JSON.
func canonical(text json.RawMessage) json.RawMessage {
	var value any
	if json.Unmarshal(text, &value) != nil || value == nil {
		return nil
	}
	return encode(value)
}

// refresh reads an item, and reports it if it has changed.
func (c *Changes) refresh(ctx context.Context, id itemID, expiring bool) {
	var out struct{ Item json.RawMessage }
	if err := c.call(ctx, "GetItem", map[string]any{"TableName": id.table, "Key": json.RawMessage(id.keys), "ConsistentRead": true}, &out); err != nil {
		c.OnError(fmt.Errorf("read a change to table %s: %w", id.table, err))
		return
	}
	old, item := c.items[id], canonical(out.Item)
	if bytes.Equal(old, item) {
		return
	}
	if c.items == nil {
		c.items = map[itemID]json.RawMessage{}
	}
	if c.items[id] = item; item == nil {
		delete(c.items, id)
	}
	c.Streams[id.table](Change{Keys: json.RawMessage(id.keys), OldImage: old, NewImage: item, Expired: expiring})
}

// Sweep reports the items that the emulator has deleted because their time to live ended.
func (c *Changes) Sweep(ctx context.Context, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	attributes := map[string]string{}
	for table := range c.Streams {
		var out struct {
			TimeToLiveDescription struct{ AttributeName string }
		}
		_ = c.call(ctx, "DescribeTimeToLive", map[string]any{"TableName": table}, &out) // the table may not exist yet
		attributes[table] = out.TimeToLiveDescription.AttributeName
	}
	for id, text := range c.items {
		var item Item
		if attributes[id.table] == "" || json.Unmarshal(text, &item) != nil {
			continue
		}
		if expires, err := strconv.ParseFloat(item[attributes[id.table]].N, 64); err == nil && expires <= float64(now.Unix()) {
			c.refresh(ctx, id, true)
		}
	}
}

func (c *Changes) call(ctx context.Context, action string, in, out any) error {
	r, response := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", bytes.NewReader(encode(in))), httptest.NewRecorder()
	r.Header.Set("X-Amz-Target", "DynamoDB_20120810."+action)
	r.Header.Set("Content-Type", "application/x-amz-json-1.0")
	if c.Emulator.ServeHTTP(response, r); response.Code != http.StatusOK {
		return fmt.Errorf("%s: %s", action, response.Body)
	}
	return json.Unmarshal(response.Body.Bytes(), out)
}
