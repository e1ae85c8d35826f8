package sim

import (
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/plan"
)

// Breakage breaks the engine on purpose, to show that a checker notices. Each field that is set wraps
// or changes the real thing. The zero value changes nothing.
type Breakage struct {
	Function func(memstack.Function) memstack.Function
	Handler  func(engine.Handler) engine.Handler
	Table    func(ledger.Table) ledger.Table
	// Plan changes the plan of each consumer.
	Plan func(*plan.Consumer)
}

// wrapped applies one field of a Breakage, if it is set.
func wrapped[T any](wrap func(T) T, whole T) T {
	if wrap == nil {
		return whole
	}
	return wrap(whole)
}
