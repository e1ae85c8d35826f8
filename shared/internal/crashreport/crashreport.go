// Package crashreport reads what the Go runtime prints when a process dies.
package crashreport

import (
	"slices"
	"strings"
)

// Crash is how a process died.
type Crash struct {
	// Status is the exit status in words, such as "exit status 1" or "signal: killed".
	Status string
	// Kind is "panic", "fatal", "exit" or "signal".
	Kind string
	// Text describes the crash for a letter. It may hold a panic's value.
	Text string
	// Stack is the crashed goroutine's stack, and Place is its innermost function outside the runtime.
	// An exit or a kill has neither.
	Stack, Place string
}

// runtimeExit is how the Go runtime ends a process after a crash report.
const runtimeExit = "exit status 2"

// Parse describes a crash, given the process's exit status and its crash report, which may be empty.
func Parse(status, report string) Crash {
	c := Crash{Status: status}
	// The runtime indents every line of a panic's value but the first, so the value cannot contain this separator.
	heading, stacks, _ := strings.Cut(report, "\ngoroutine ")
	heading, _, _ = strings.Cut(heading, "\nruntime stack:")
	if stacks != "" {
		c.Stack, _, _ = strings.Cut("goroutine "+stacks, "\n\n")
		c.Place = PlaceOf(c.Stack)
	} else if status != runtimeExit {
		heading = "" // it was other output that looked like a report
	}
	// Skip any lines of addresses before a fatal error, because they differ from crash to crash.
	switch fatal := strings.Index(heading, "fatal error: "); {
	case strings.HasPrefix(heading, "panic: "):
		c.Kind, c.Text = "panic", "the process crashed: "+strings.TrimSpace(heading)
	case strings.TrimSpace(heading) != "":
		line, _, _ := strings.Cut(heading[max(fatal, 0):], "\n")
		c.Kind, c.Text = "fatal", "the process crashed: "+line
	case status == "signal: killed":
		c.Kind, c.Text = "signal", "the process was killed (signal: killed), usually for lack of memory"
	case strings.HasPrefix(status, "signal"):
		c.Kind, c.Text = "signal", "the process was killed ("+status+")"
	default:
		c.Kind, c.Text = "exit", "the process exited ("+status+"), as it does after os.Exit or log.Fatal"
	}
	return c
}

// runtimePrefixes start the names of functions that report a fault and do not cause it.
var runtimePrefixes = []string{"runtime.", "runtime/", "internal/", "sync.", "reflect.", "panic("}

// PlaceOf returns the innermost function of a goroutine's stack that is not the runtime's.
// In the stack of a recovered panic, that is the function that panicked.
func PlaceOf(stack string) string {
	// If a deferred function panicked again, the original panic is the last one in the text.
	stack = stack[max(strings.LastIndex(stack, "\npanic("), 0):]
	for line := range strings.SplitSeq(stack, "\n") {
		inRuntime := func(prefix string) bool { return strings.HasPrefix(line, prefix) }
		// A call is a line such as main.(*shop).charge(0x1, {0x2, 0x3}).
		name := line[:max(strings.LastIndexByte(line, '('), 0)]
		if name != "" && !strings.ContainsAny(name, " \t") && !slices.ContainsFunc(runtimePrefixes, inRuntime) {
			return name
		}
	}
	return ""
}
