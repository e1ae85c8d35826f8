// Package mappings emulates the part of Lambda's API that lists, reads, pauses and
// resumes event source mappings, with the states that a mapping passes through.
// Package poller does the polling.
package mappings

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
)

// These are the states of a mapping. Lambda accepts an update only when the state is Enabled or Disabled.
const (
	Creating  = "Creating"
	Enabling  = "Enabling"
	Enabled   = "Enabled"
	Disabling = "Disabling"
	Disabled  = "Disabled"
	Updating  = "Updating"
)

// userInitiated is the reason for a change that was asked for through the API.
const userInitiated = "USER_INITIATED"

// Config holds a mapping's fixed settings, named as in Lambda's API.
type Config struct {
	UUID                           string
	EventSourceMappingArn          string
	FunctionArn                    string
	EventSourceArn                 string `json:",omitempty"`
	BatchSize                      int
	MaximumBatchingWindowInSeconds int
	Topics, Queues                 []string `json:",omitempty"`
}

// Status is what a mapping reports about itself, named as in Lambda's API.
type Status struct {
	State                 string
	StateTransitionReason string
	// LastProcessingResult is empty for an SQS mapping, as it is on AWS.
	LastProcessingResult string `json:",omitempty"`
}

// Mapping is an event source mapping.
type Mapping struct {
	Config
	// Switch pauses the mapping's poller.
	Switch poller.Switch

	now func() time.Time

	mu       sync.Mutex
	modified time.Time
	reason   string
	result   string
	// transition is the state that the mapping reports until transitionEnd.
	transition    string
	transitionEnd time.Time
	forced        Status
}

// Status returns what the mapping reports now.
func (m *Mapping) Status() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.status()
}

func (m *Mapping) status() Status {
	state := m.Switch.State()
	if m.now().Before(m.transitionEnd) {
		state = m.transition
	}
	return Status{
		State:                 cmp.Or(m.forced.State, state),
		StateTransitionReason: cmp.Or(m.forced.StateTransitionReason, m.reason),
		LastProcessingResult:  cmp.Or(m.forced.LastProcessingResult, m.result),
	}
}

// Report overrides the mapping's reported status with the non-empty fields of s, until the
// next call to Report. It does not affect the poller.
func (m *Mapping) Report(s Status) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.forced = s
}

// Disable stops the mapping with the given reason, as Lambda sometimes does on its own.
func (m *Mapping) Disable(reason string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.change(false, reason, Disabling, 0)
}

// Deploy updates the mapping as CloudFormation does, which enables it even if it was paused.
// The mapping reports the state Updating for the given time.
func (m *Mapping) Deploy(takes time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.change(true, userInitiated, Updating, takes)
}

func (m *Mapping) change(enabled bool, reason, transition string, takes time.Duration) {
	m.Switch.Set(enabled)
	m.modified, m.reason = m.now(), reason
	m.transition, m.transitionEnd = transition, m.modified.Add(takes)
}

// Observe wraps f so that each invocation updates LastProcessingResult. Do not use it for an SQS mapping.
func (m *Mapping) Observe(f poller.Function) poller.Function {
	return func(ctx context.Context, event []byte) ([]byte, error) {
		response, err := f(ctx, event)
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.result = "OK"; err != nil {
			m.result = "PROBLEM: Function call failed"
		}
		return response, err
	}
}
