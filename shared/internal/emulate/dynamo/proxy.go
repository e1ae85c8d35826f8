package dynamo

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"time"
)

// Proxy sits in front of a DynamoDB emulator and applies the limits to each request. It passes a
// request on unchecked if the request is malformed, or if its table was not added with AddTable.
type Proxy struct {
	emulator http.Handler
	limits   Limits
	now      func() time.Time
	tables   sync.Map // of *table, by name
}

type table struct {
	Schema
	*Throughput
}

// NewProxy returns a proxy in front of emulator.
func NewProxy(emulator http.Handler, l Limits, now func() time.Time) *Proxy {
	return &Proxy{emulator: emulator, limits: l, now: now}
}

// AddTable applies the limits to a table, and returns its throughput.
func (p *Proxy) AddTable(name string, s Schema) *Throughput {
	t := &table{s, NewThroughput(p.limits, p.now)}
	p.tables.Store(name, t)
	return t.Throughput
}

func (p *Proxy) table(name string) (*table, bool) {
	found, _ := p.tables.Load(name)
	t, ok := found.(*table)
	return t, ok
}

// request has the fields of the requests that are limited.
type request struct {
	TableName      string
	Key, Item      Item
	ConsistentRead bool
	KeyCondition
	RequestItems map[string]json.RawMessage
}

// KeyCondition is the part of a Query that selects its rows.
type KeyCondition struct {
	KeyConditionExpression    string
	ExpressionAttributeNames  map[string]string
	ExpressionAttributeValues Item
}

// equality captures the attribute and the value of `name = :value`.
var equality = regexp.MustCompile(`([#\w]+)\s*=\s*(:\w+)`)

// Equalities returns the attributes that the condition compares with "=", and the values that they must have.
func (c KeyCondition) Equalities() Item {
	fixed := Item{}
	for _, match := range equality.FindAllStringSubmatch(c.KeyConditionExpression, -1) {
		fixed[cmp.Or(c.ExpressionAttributeNames[match[1]], match[1])] = c.ExpressionAttributeValues[match[2]]
	}
	return fixed
}

// ServeHTTP answers one DynamoDB request.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	response, err := p.serve(r)
	if err != nil {
		code := "ValidationException"
		if errors.Is(err, ErrThrottled) {
			code = "ProvisionedThroughputExceededException"
		}
		w.Header().Set("Content-Type", "application/x-amz-json-1.0")
		w.WriteHeader(http.StatusBadRequest)
		_, _ = w.Write(encode(map[string]string{"__type": "com.amazonaws.dynamodb.v20120810#" + code, "message": err.Error()}))
		return
	}
	maps.Copy(w.Header(), response.Header())
	w.WriteHeader(response.Code)
	_, _ = response.Body.WriteTo(w) // fails only if the caller has gone
}

func (p *Proxy) serve(r *http.Request) (*httptest.ResponseRecorder, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	var in request
	_ = json.Unmarshal(body, &in) // the emulator refuses what is malformed
	t, known := p.table(in.TableName)
	switch _, action, _ := strings.Cut(r.Header.Get("X-Amz-Target"), "."); {
	case action == "BatchWriteItem":
		return p.batchWrite(r, body, in.RequestItems)
	case action == "BatchGetItem":
		return p.batchGet(r, body, in.RequestItems)
	case !known:
	case action == "GetItem":
		if err := t.Check(in.Key); err != nil {
			return nil, err
		}
		return p.read(r, body, t, t.partitionOf(in.Key), in.ConsistentRead)
	case action == "Query":
		return p.read(r, body, t, t.partitionOf(in.Equalities()), in.ConsistentRead)
	case action == "PutItem":
		err = t.write(in.Item, 0)
	case action == "DeleteItem":
		err = t.write(in.Key, 0)
	case action == "UpdateItem":
		err = t.write(in.Key, in.ExpressionAttributeValues.Size())
	}
	if err != nil {
		return nil, err
	}
	return p.forward(r, body), nil
}

// write checks an item or key, and charges for writing its size plus extra bytes.
func (t *table) write(it Item, extra int) error {
	err := t.Check(it)
	if err == nil && !t.Write(t.partitionOf(it), it.Size()+extra) {
		return ErrThrottled
	}
	return err
}

func (p *Proxy) read(r *http.Request, body []byte, t *table, partition string, consistent bool) (*httptest.ResponseRecorder, error) {
	if !t.Read(partition, consistent) {
		return nil, ErrThrottled
	}
	response := p.forward(r, body)
	var out struct {
		Item  Item
		Items []Item
	}
	_ = json.Unmarshal(response.Body.Bytes(), &out) // an error has no items
	size := out.Item.Size()
	for _, it := range out.Items {
		size += it.Size()
	}
	t.Returned(partition, size, consistent)
	return response, nil
}

// forward sends r to the emulator with the given body.
func (p *Proxy) forward(r *http.Request, body []byte) *httptest.ResponseRecorder {
	r = r.Clone(r.Context())
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	r.Header.Del("Accept-Encoding") // the response is read here
	response := httptest.NewRecorder()
	p.emulator.ServeHTTP(response, r)
	return response
}

func encode(v any) []byte {
	text, _ := json.Marshal(v) // it holds only strings and what was decoded from JSON
	return text
}
