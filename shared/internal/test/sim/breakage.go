package sim

import (
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// Breakage spoils the engine on purpose, to show that a checker notices. Each
// field that is set wraps the real thing. The zero value spoils nothing.
type Breakage struct {
	Function func(memstack.Function) memstack.Function
	Handler  func(engine.Handler) engine.Handler
	Table    func(ledger.Table) ledger.Table
}

func (b Breakage) function(f memstack.Function) memstack.Function { return wrapped(b.Function, f) }
func (b Breakage) handler(h engine.Handler) engine.Handler        { return wrapped(b.Handler, h) }
func (b Breakage) table(t ledger.Table) ledger.Table              { return wrapped(b.Table, t) }

func wrapped[T any](wrap func(T) T, whole T) T {
	if wrap == nil {
		return whole
	}
	return wrap(whole)
}
