// Package adapt turns a consumer.Handler into the engine's untyped handler, for
// consumertest and the test harnesses. It exists so that package consumer need
// not export the conversion.
package adapt

import (
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/settings"
)

// Handler converts h, which must be a consumer.Handler of any type. Package
// consumer sets it when it is loaded.
var Handler func(h any) func(settings.Handling) engine.Handler
