// Package metrics publishes CloudWatch metrics by logging them in the embedded
// metric format, which takes no AWS call.
package metrics

import (
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/siding-dlq/siding/shared/settings"
)

// Set gathers one invocation's metrics. Its zero value is ready, and it is
// safe for concurrent use.
type Set struct {
	mu     sync.Mutex
	values map[settings.Metric]int
}

// Add raises a count by n.
func (s *Set) Add(m settings.Metric, n int) { s.update(m, func(old int) int { return old + n }) }

// Max raises a gauge to at least n.
func (s *Set) Max(m settings.Metric, n int) { s.update(m, func(old int) int { return max(old, n) }) }

func (s *Set) update(m settings.Metric, change func(int) int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if value := change(s.values[m]); value != 0 {
		if s.values == nil {
			s.values = map[settings.Metric]int{}
		}
		s.values[m] = value
	}
}

type definition struct {
	Name settings.Metric
	Unit string
}

type directive struct {
	Namespace  string
	Dimensions [][]string
	Metrics    []definition
}

type metadata struct {
	Timestamp         int64
	CloudWatchMetrics []directive
}

// Publish writes the set as one log line, or nothing if it is empty.
func (s *Set) Publish(w io.Writer, stage, consumer string, now time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.values) == 0 {
		return nil
	}
	line := map[string]any{settings.DimensionStage: stage, settings.DimensionConsumer: consumer}
	d := directive{Namespace: settings.MetricNamespace, Dimensions: [][]string{{settings.DimensionStage, settings.DimensionConsumer}}}
	for _, name := range slices.Sorted(maps.Keys(s.values)) {
		unit := "Count"
		if strings.HasSuffix(string(name), "Seconds") {
			unit = "Seconds"
		}
		d.Metrics = append(d.Metrics, definition{name, unit})
		line[string(name)] = s.values[name]
	}
	line["_aws"] = metadata{now.UnixMilli(), []directive{d}}
	return json.NewEncoder(w).Encode(line)
}
