package tracing

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func FuzzXRayHeader(f *testing.F) {
	f.Add("Root=1-5759e988-bd862e3fe1be46a994272793;Parent=53995c3f42cd8ad8;Sampled=1")
	f.Add("Root=1-;Parent=;Sampled=?;Lineage=a:1")
	f.Fuzz(func(t *testing.T, header string) {
		if producer := fromXRay(header); producer.IsValid() {
			assert.Contains(t, strings.ReplaceAll(header, "-", ""), producer.TraceID().String())
			assert.Contains(t, header, producer.SpanID().String())
		}
	})
}
