package local

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
)

const mappingsPath = "/2015-03-31/event-source-mappings"

// mapping is an event source mapping. Its exported fields are those of Lambda's API.
type mapping struct {
	UUID                           string
	EventSourceMappingArn          string
	FunctionArn                    string
	EventSourceArn                 string `json:",omitempty"`
	BatchSize                      int
	MaximumBatchingWindowInSeconds int
	Topics, Queues                 []string `json:",omitempty"`
	State                          string

	function string
	// These three are for the poller's Invoke, OnError and Switch.
	invoke  poller.Function
	onError func(error)
	enabled *poller.Switch
	// poll is the poller's Run, which has up to concurrency batches in the function at once.
	poll        func(context.Context)
	concurrency int
}

func (g *gateway) arn(service, resource string) string {
	return "arn:aws:" + service + ":" + g.region + ":" + g.account + ":" + resource
}

// addMapping gives a function a mapping that runs one batch at a time. The caller must set poll.
func (s *Stack) addMapping(function, sourceARN string, batching poller.Mapping) *mapping {
	g, id := s.gateway, uuid.NewString()
	m := &mapping{
		UUID: id, EventSourceMappingArn: g.arn(serviceLambda, "event-source-mapping:"+id),
		FunctionArn: g.arn(serviceLambda, "function:"+function), EventSourceArn: sourceARN,
		BatchSize: batching.BatchSize, MaximumBatchingWindowInSeconds: int(batching.Window.Seconds()),
		function: function, onError: s.reporter(function), enabled: &poller.Switch{}, concurrency: 1,
		invoke: func(ctx context.Context, event []byte) ([]byte, error) { return g.pools[function].Invoke(ctx, event) },
	}
	g.mappings = append(g.mappings, m)
	return m
}

func (s *Stack) addQueueMapping(function string, p poller.SQS) {
	m := s.addMapping(function, p.QueueARN, p.Mapping)
	p.Invoke, p.OnError, p.Switch = m.invoke, m.onError, m.enabled
	m.poll, m.concurrency = p.Run, p.Mapping.Concurrency()
}

// mappingRequest returns the action of a request about mappings, or "", and
// the UUID that it names.
func mappingRequest(r *http.Request) (action, id string) {
	rest, ok := strings.CutPrefix(r.URL.Path, mappingsPath)
	switch id = strings.Trim(rest, "/"); {
	case ok && r.Method == http.MethodGet && id == "":
		return "ListEventSourceMappings", ""
	case ok && r.Method == http.MethodGet:
		return "GetEventSourceMapping", id
	case ok && r.Method == http.MethodPut:
		return "UpdateEventSourceMapping", id
	}
	return "", ""
}

// lambda serves the part of Lambda's API that the stack has.
func (g *gateway) lambda(w http.ResponseWriter, r *http.Request) {
	action, id := mappingRequest(r)
	at := slices.IndexFunc(g.mappings, func(m *mapping) bool { return m.UUID == id })
	switch {
	case action == "":
		g.invoke(w, r)
	case action == "ListEventSourceMappings":
		function, sourceARN := r.FormValue("FunctionName"), r.FormValue("EventSourceArn")
		found := []mapping{}
		for _, m := range g.mappings {
			if slices.Contains([]string{"", m.function, m.FunctionArn}, function) && (sourceARN == "" || sourceARN == m.EventSourceArn) {
				found = append(found, m.current())
			}
		}
		writeJSON(w, http.StatusOK, map[string][]mapping{"EventSourceMappings": found})
	case at < 0:
		refuse(w, serviceLambda, http.StatusNotFound, "ResourceNotFoundException", "There is no event source mapping "+id+".")
	case action == "GetEventSourceMapping":
		writeJSON(w, http.StatusOK, g.mappings[at].current())
	default:
		g.mappings[at].update(w, r.Body)
	}
}

func (m mapping) current() mapping {
	m.State = m.enabled.State()
	return m
}

// update pauses or resumes the mapping. Like Lambda it answers with a transitional
// state, so a caller must ask again to learn that the change is complete.
func (m mapping) update(w http.ResponseWriter, body io.Reader) {
	var in struct{ Enabled *bool }
	decoder := json.NewDecoder(io.LimitReader(body, maxRequestBytes))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&in) != nil || in.Enabled == nil {
		refuse(w, serviceLambda, http.StatusBadRequest, "InvalidParameterValueException", "Of a mapping, the local stack can change only Enabled.")
		return
	}
	m.enabled.Set(*in.Enabled)
	if m.State = "Disabling"; *in.Enabled {
		m.State = "Enabling"
	}
	writeJSON(w, http.StatusAccepted, m)
}
