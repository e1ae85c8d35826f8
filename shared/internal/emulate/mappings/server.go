package mappings

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
)

// Path starts the URL path of every request about mappings.
const Path = "/2015-03-31/event-source-mappings"

const maxRequestBytes = 1 << 20

// Server is one account's mappings. It is an http.Handler.
type Server struct {
	now func() time.Time

	mu             sync.Mutex
	all            []*Mapping
	transitionTime time.Duration
}

// New returns a server with no mappings, on the given clock.
func New(now func() time.Time) *Server { return &Server{now: now} }

// SetTransitionTime sets how long a mapping stays Creating, Enabling or Disabling. It applies to later changes,
// and the default is zero. Whatever the setting, a mapping stays Disabling until its invocations have ended.
func (s *Server) SetTransitionTime(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.transitionTime = d
}

// Add creates an enabled mapping, and gives it a UUID and an ARN.
func (s *Server) Add(c Config) *Mapping {
	s.mu.Lock()
	defer s.mu.Unlock()
	arnPrefix, _, _ := strings.Cut(c.FunctionArn, ":function:")
	c.UUID = uuid.NewString()
	c.EventSourceMappingArn = arnPrefix + ":event-source-mapping:" + c.UUID
	m := &Mapping{Config: c, now: s.now}
	if len(c.Topics)+len(c.Queues) > 0 {
		m.result = "No records processed"
	}
	m.change(true, userInitiated, Creating, s.transitionTime)
	s.all = append(s.all, m)
	return m
}

// Of returns the mappings of the function with this name or ARN. If function is empty, it returns all mappings.
func (s *Server) Of(function string) []*Mapping {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.all), func(m *Mapping) bool {
		return function != "" && m.FunctionArn != function && !strings.HasSuffix(m.FunctionArn, ":function:"+function)
	})
}

// Request returns a request's action and the mapping UUID that it names. The action is "" if
// the request is not about mappings.
func Request(r *http.Request) (action, id string) {
	rest, ok := strings.CutPrefix(r.URL.Path, Path)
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

// ServeHTTP answers one request about mappings.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	action, id := Request(r)
	all := s.Of("")
	at := slices.IndexFunc(all, func(m *Mapping) bool { return m.UUID == id })
	switch {
	case action == "ListEventSourceMappings":
		found := []description{}
		for _, m := range s.Of(r.FormValue("FunctionName")) {
			if source := r.FormValue("EventSourceArn"); source == "" || source == m.EventSourceArn {
				found = append(found, m.describe())
			}
		}
		answer(w, http.StatusOK, map[string][]description{"EventSourceMappings": found})
	case at < 0:
		refuse(w, http.StatusNotFound, "ResourceNotFoundException", "There is no event source mapping "+id+".")
	case action == "GetEventSourceMapping":
		answer(w, http.StatusOK, all[at].describe())
	default:
		s.update(w, r.Body, all[at])
	}
}

// update pauses or resumes m. Like Lambda it answers with a transitional state, so a
// caller must ask again to learn that the change is complete.
func (s *Server) update(w http.ResponseWriter, body io.Reader, m *Mapping) {
	var in struct{ Enabled *bool }
	decoder := json.NewDecoder(io.LimitReader(body, maxRequestBytes))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&in) != nil || in.Enabled == nil {
		refuse(w, http.StatusBadRequest, "InvalidParameterValueException", "Of a mapping, the local stack can change only Enabled.")
		return
	}
	transition := Disabling
	if *in.Enabled {
		transition = Enabling
	}
	if !s.begin(m, transition) {
		refuse(w, http.StatusBadRequest, "ResourceInUseException", "Cannot update the event source mapping because it is in use.")
		return
	}
	d := m.describe()
	d.State = transition
	answer(w, http.StatusAccepted, d)
}

// begin starts a transition, unless one is under way.
func (s *Server) begin(m *Mapping, transition string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	if state := m.status().State; state != Enabled && state != Disabled {
		return false
	}
	m.change(transition == Enabling, userInitiated, transition, s.transitionTime)
	return true
}

// description is a mapping in a response.
type description struct {
	Config
	Status
	// LastModified is in seconds since 1970.
	LastModified float64
}

func (m *Mapping) describe() description {
	m.mu.Lock()
	defer m.mu.Unlock()
	return description{m.Config, m.status(), float64(m.modified.UnixMilli()) / 1000}
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("X-Amzn-Errortype", code)
	answer(w, status, map[string]string{"Type": "User", "Message": message})
}

func answer(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v) // fails only if the caller has gone
}
