package avro_test

import (
	"bytes"
	"compress/zlib"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer/avro"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/letter"
)

func TestReferencesAreFollowed(t *testing.T) {
	const when = `{"type":"record","name":"When","namespace":"base","fields":[{"name":"v","type":%s}]}`
	const stop = `{"type":"record","name":"Stop","namespace":"base","fields":[{"name":"v","type":"When"}]}`
	const trip = `{"type":"record","name":"Trip","fields":[{"name":"start","type":%s},{"name":"v","type":%s}]}`
	const toWhen, toStop = `{"name":"base.When","subject":"base/when 时间.avsc","version":2}`, `{"name":"base.Stop","subject":"stop","version":1}`
	answers := map[string]string{
		"/api/schemas/ids/1":            fmt.Sprintf(`{"schema":%q,"references":[%s,%s]}`, fmt.Sprintf(trip, `"base.When"`, `"base.Stop"`), toStop, toWhen),
		"/api/schemas/ids/2":            `{"schema":"\"Gone\"","references":[{"subject":"gone","version":1}]}`,
		"/api/schemas/ids/3":            `{"schema":"{\"type\":\"string\"}","schemaType":"JSON"}`,
		"/api/subjects/stop/versions/1": fmt.Sprintf(`{"schema":%q,"references":[%s]}`, stop, toWhen),
		"/api/subjects/base%2Fwhen%20%E6%97%B6%E9%97%B4.avsc/versions/2": fmt.Sprintf(`{"schema":%q}`, fmt.Sprintf(when, millis)),
	}
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("format") { // as Redpanda does
			w.WriteHeader(http.StatusNotImplemented)
		} else if answer, ok := answers[r.URL.EscapedPath()]; ok {
			_, _ = io.WriteString(w, answer)
		} else {
			http.Error(w, `{"error_code":40401}`, http.StatusNotFound)
		}
	}))
	defer registry.Close()
	var body holder[holder[holder[int64]]]
	decodeAs := func(time, raw string) error {
		decode, err := avro.FromRegistry(registry.URL+"/api/", fmt.Sprintf(trip, fmt.Sprintf(when, time), stop))
		require.NoError(t, err)
		err = decode(t.Context(), raw, &body)
		require.Nil(t, engine.DecidingError(err))
		return err
	}
	require.NoError(t, decodeAs(millis, framed+"\x02\x06"))
	assert.EqualValues(t, 3, body.V.V.V)
	assert.ErrorContains(t, decodeAs(micros, framed+"\x02\x06"), "written as timestamp-millis")
	assert.ErrorContains(t, decodeAs(millis, "\x00\x00\x00\x00\x02"), `no version 1 of subject "gone"`)
	assert.ErrorContains(t, decodeAs(millis, "\x00\x00\x00\x00\x03"), "JSON, not Avro")
}

func TestSchemasComeFromGlue(t *testing.T) {
	const version = "00000000-0000-0000-0000-0000000000"
	glue := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "AWSGlue.GetSchemaVersion", r.Header.Get("X-Amz-Target"))
		assert.Regexp(t, `^AWS4-HMAC-SHA256 Credential=test/\d+/eu-west-1/glue/aws4_request`, r.Header.Get("Authorization"))
		var request map[string]string
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&request))
		switch id := strings.TrimPrefix(request["SchemaVersionId"], version); id {
		case "01", "02":
			_ = json.NewEncoder(w).Encode(map[string]string{"SchemaDefinition": oldSchema, "DataFormat": map[string]string{"01": "AVRO", "02": "JSON"}[id]})
		default:
			kind := map[string]string{"03": "EntityNotFoundException", "04": "AccessDeniedException", "05": "ThrottlingException"}[id]
			http.Error(w, `{"__type":"`+kind+`"}`, http.StatusBadRequest)
		}
	}))
	defer glue.Close()
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL_GLUE": glue.URL, "AWS_REGION": "eu-west-1", "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_EC2_METADATA_DISABLED": "true",
	} {
		t.Setenv(name, value)
	}
	decode, err := avro.FromGlue(schema)
	require.NoError(t, err)
	header := func(compression, id byte) string { return string([]byte{3, compression, 17: id}) }
	data := encode(oldSchema, Order{ID: "o-1"})
	var zipped bytes.Buffer
	zip := zlib.NewWriter(&zipped)
	_, _ = io.WriteString(zip, data)
	require.NoError(t, zip.Close())

	for _, raw := range []string{header(0, 1) + data, header(5, 1) + zipped.String()} {
		var order Order
		require.NoError(t, decode(t.Context(), raw, &order))
		assert.Equal(t, Order{ID: "o-1", Count: 1}, order)
	}
	for raw, want := range map[string]string{header(0, 2): "JSON, not Avro", header(0, 3): "no schema version " + version + "03", oldOrder(1): "FromRegistry"} {
		err := decode(t.Context(), raw, new(Order))
		assert.ErrorContains(t, err, want)
		assert.Nil(t, engine.DecidingError(err))
	}
	for raw, want := range map[string]string{header(0, 4): "glue_schemas", header(0, 5): "Throttling"} {
		err := decode(t.Context(), raw, new(Order))
		assert.ErrorContains(t, err, want)
		assert.Equal(t, letter.OutcomeUnavailable, engine.DecidingError(err).Outcome)
	}
}
