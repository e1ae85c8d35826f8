package avro_test

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	twmb "github.com/twmb/avro"

	"github.com/siding-dlq/siding/shared/consumer/avro"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/letter"
)

const (
	oldSchema = `{"type":"record","name":"Order","fields":[{"name":"note","type":"string"},{"name":"id","type":"string"}]}`
	schema    = `{"type":"record","name":"Order","fields":[{"name":"id","type":"string"},{"name":"count","type":"long","default":1}]}`
)

type Order struct {
	ID    string `avro:"id"`
	Note  string `avro:"note"`
	Count int64  `avro:"count"`
}

func encode(schema string, value any) string {
	data, err := twmb.MustParse(schema).Encode(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// oldOrder is an order from a producer with the old schema, in Confluent's framing.
func oldOrder(id byte) string {
	return string([]byte{0, 0, 0, 0, id}) + encode(oldSchema, Order{ID: "o-1", Note: "secret"})
}

func serveSchemas(w http.ResponseWriter, r *http.Request) {
	text, ok := map[string]string{"/schemas/ids/1": oldSchema, "/schemas/ids/2": `"int"`, "/schemas/ids/3": "message Order {}"}[r.URL.Path]
	if !ok {
		http.Error(w, `{"error_code":40403}`, http.StatusNotFound)
		return
	}
	_ = json.NewEncoder(w).Encode(map[string]string{"schema": text})
}

func ExampleFromSchema() {
	decode, _ := avro.FromSchema(schema) // pass it to consumer.WithDecoder
	var order Order
	err := decode(context.Background(), encode(schema, Order{ID: "o-1", Count: 2}), &order)
	fmt.Println(order.ID, order.Count, err)
	// Output: o-1 2 <nil>
}

// The producer's schema has no count, so the reader's default applies.
func ExampleFromRegistry() {
	registry := httptest.NewServer(http.HandlerFunc(serveSchemas))
	defer registry.Close()
	decode, _ := avro.FromRegistry(registry.URL, schema) // pass it to consumer.WithDecoder
	var order Order
	err := decode(context.Background(), oldOrder(1), &order)
	fmt.Println(order.ID, order.Count, err)
	// Output: o-1 1 <nil>
}

func TestDamagedDataIsRefused(t *testing.T) {
	decode, err := avro.FromSchema(schema)
	require.NoError(t, err)
	whole := encode(schema, Order{ID: "o-1", Count: 1000})
	for size := range len(whole) {
		require.ErrorContains(t, decode(t.Context(), whole[:size], new(Order)), "ends early")
	}
	require.ErrorContains(t, decode(t.Context(), whole+"x", new(Order)), "left over")
	require.NoError(t, decode(t.Context(), whole, new(Order)))

	huge := string(binary.AppendVarint(nil, 1<<40))
	require.ErrorContains(t, decode(t.Context(), huge, new(Order)), "ends early")
	decode, err = avro.FromSchema(`{"type":"array","items":"long"}`)
	require.NoError(t, err)
	require.Error(t, decode(t.Context(), huge, new([]int64)))
}

func TestOnlyTheRegistrysVerdictMakesAMessageMalformed(t *testing.T) {
	var status, requests atomic.Int64
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if _, password, _ := r.BasicAuth(); password != "secret" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if status.Load() != 0 {
			http.Error(w, "<html>secret", int(status.Load()))
		} else {
			serveSchemas(w, r)
		}
	}))
	defer registry.Close()
	decode, err := avro.FromRegistry(strings.Replace(registry.URL, "//", "//user:secret@", 1), schema)
	require.NoError(t, err)
	requireOutage := func(id byte) {
		err := decode(t.Context(), oldOrder(id), new(Order))
		require.Equal(t, letter.OutcomeUnavailable, engine.DecidingError(err).Outcome)
		require.NotContains(t, err.Error(), "secret")
	}
	for _, code := range []int64{200, 403, 404, 500} {
		status.Store(code)
		requireOutage(1)
	}
	status.Store(0)
	for raw, want := range map[string]string{oldOrder(2): "cannot read schema 2", oldOrder(3): "not a complete Avro schema", oldOrder(4): "no schema 4", "secret": "framing"} {
		err := decode(t.Context(), raw, new(Order))
		require.ErrorContains(t, err, want)
		require.Nil(t, engine.DecidingError(err))
	}
	requests.Store(0)
	for range 3 {
		require.NoError(t, decode(t.Context(), oldOrder(1), new(Order)))
	}
	require.EqualValues(t, 1, requests.Load())
	registry.Close()
	requireOutage(5)
}
