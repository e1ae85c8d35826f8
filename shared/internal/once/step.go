package once

import (
	"fmt"
	"reflect"
	"runtime"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
)

// Step identifies one call of consumer.Once in the program. The ledger stores it beside a key, not as part of the key. So if a
// code change alters a Step, the result can be a letter, but never a second run.
type Step struct {
	// Route is the message type that a router matched, if any.
	Route string
	// The function and signature fields identify the handler. The site field is where Once was called. It separates handlers
	// that have the same name because one function created or wrapped them.
	function, signature, site string
}

// NewStep returns the Step for a call of consumer.Once. It inspects the stack, so Once must call it directly.
func NewStep(handler any) Step {
	value := reflect.ValueOf(handler)
	s := Step{function: runtime.FuncForPC(value.Pointer()).Name(), signature: value.Type().String()}
	const ownFrames = 3 // Callers, NewStep and Once
	var callers [2]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(ownFrames, callers[:])])
	for range callers {
		frame, _ := frames.Next()
		s.site += fmt.Sprint(frame.Function, "+", frame.PC-frame.Entry, " ")
	}
	return s
}

// Collision returns the error of a step whose key another step has used.
func (s Step) Collision() error {
	return refusal(letter.OutcomeRejected, s.function+" did not run, as another step or route under Once has used its key. "+
		"If it does something else, give it a Key or a Scope of its own. If it does the same, as after a rename, set ShareKeys")
}

func (r Request) owner() ledger.OnceOwner {
	return ledger.OnceOwner{
		Step: shortHash(r.Step.function + " " + r.Step.signature + " " + r.Step.Route), Site: shortHash(r.Step.site), Build: r.Build,
		Message: shortHash(r.MessageID), Content: shortHash(r.Content),
	}
}

// areDifferentSteps reports whether two runs for one key may have been meant to do different things.
func areDifferentSteps(earlier, later ledger.OnceOwner) bool {
	// Identical messages ask for the same work, even if the function was renamed. Step is empty in an older release's rows.
	if earlier.Content == later.Content || earlier.Step == "" {
		return false
	}
	return earlier.Step != later.Step || (earlier.Build == later.Build && earlier.Site != later.Site)
}

func shortHash(text string) string { return ledger.HashKey(text)[:16] }
