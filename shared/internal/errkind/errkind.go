// Package errkind classifies a handler's errors by what they say about a dependency. Either the dependency did not take the
// request, or it may have taken it, or the error is unrelated. The package recognizes client libraries by their errors' methods
// and text, so it links none of them. All the rules are in one table, in rules.go.
package errkind

import (
	"strconv"
	"strings"
)

// Kind is what an error says about a dependency.
type Kind uint8

const (
	// Other does not point at a dependency. A bare context error is of this kind.
	Other Kind = iota
	// NotServed means that the request had no effect: it never arrived, or was turned away.
	NotServed
	// InDoubt means that the dependency failed after the request was sent.
	InDoubt
)

func (k Kind) String() string {
	switch k {
	case NotServed:
		return "not served"
	case InDoubt:
		return "in doubt"
	default:
		return "other"
	}
}

// Of returns the kind of an error, from its text and from the text and codes of the errors that it
// wraps. If they disagree, the priority is InDoubt, NotServed, Other. Of(nil) is Other.
func Of(err error) Kind { return inspect(err).kind() }

// MayHaveTakenEffect reports whether the request may have been carried out despite the error. It is true
// for an InDoubt error, unless the dependency itself says that it failed, as with HTTP 500.
func MayHaveTakenEffect(err error) bool { return inspect(err) == unanswered }

func (m meaning) kind() Kind {
	switch m {
	case refused:
		return NotServed
	case failed, unanswered:
		return InDoubt
	default:
		return Other
	}
}

// maxDepth limits how deeply errors are unwrapped, in case an error wraps itself.
const maxDepth = 100

func inspect(err error) (found meaning) {
	if err == nil {
		return unrelated
	}
	// A wrapped nil pointer may panic when its methods are called. In that case, return what has been found so far.
	defer func() { _ = recover() }()
	// A wrapper's text usually repeats the text of the error inside it. Such text is scanned only once, as part of the wrapper,
	// where the words around it are known. The outer argument is the part of the wrapper's text that is not yet matched to an
	// inner error. The result of walk is the part of outer that follows err's text.
	var walk func(err error, outer string, depth int) string
	walk = func(err error, outer string, depth int) string {
		if err == nil || depth > maxDepth {
			return outer
		}
		text := err.Error()
		_, rest, repeated := strings.Cut(outer, text)
		if !repeated {
			found, rest = max(found, scan(text)), outer
		}
		found = max(found, scan(codeOf(err)))
		switch wrapper := err.(type) { //nolint:errorlint // this is the walk that errors.As would do
		case interface{ Unwrap() error }:
			walk(wrapper.Unwrap(), text, depth+1)
		case interface{ Unwrap() []error }:
			for _, inner := range wrapper.Unwrap() {
				text = walk(inner, text, depth+1)
			}
		}
		return rest
	}
	walk(err, "", 0)
	return found
}

// codeOf returns an error's code, worded so that the rules match it. The error's text may leave the code out.
func codeOf(err error) string {
	switch coded := err.(type) { //nolint:errorlint // the caller visits each wrapped error
	case interface{ SQLState() string }: // pgx and lib/pq
		return "SQLSTATE " + coded.SQLState()
	case interface{ ErrorCode() string }: // the AWS SDK
		return "api error " + coded.ErrorCode()
	case interface{ HTTPStatusCode() int }: // the AWS SDK
		return "HTTP " + strconv.Itoa(coded.HTTPStatusCode())
	case interface{ HTTPCode() int }: // Google's clients
		return "HTTP " + strconv.Itoa(coded.HTTPCode())
	case interface{ StatusCode() int }: // the first AWS SDK, and many generated clients
		return "HTTP " + strconv.Itoa(coded.StatusCode())
	case interface{ HasErrorLabel(string) bool }: // MongoDB
		if coded.HasErrorLabel("UnknownTransactionCommitResult") {
			return "UnknownTransactionCommitResult"
		}
	}
	return ""
}
