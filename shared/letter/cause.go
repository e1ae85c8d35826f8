package letter

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/redact"
)

// Length limits for causes. A cause given to WithCause is cut at the end.
// A cause that is derived from an error is cut in the middle, because the underlying error comes last in the text.
const (
	maxNamedRunes  = 200
	causeHeadRunes = 100
	causeTailRunes = 160
)

// CauseOf returns the cause of an error text: the text with * in place of the parts that differ from message to message.
// It keeps the parts that identify a fault, such as a status, a constraint or a host. docs/on-call/causes.md has the rules.
func CauseOf(errorText string) string {
	// Replace the redaction mark with a number, so that it is masked like an id. Some ids look like card numbers and are
	// redacted, and they must not get a separate cause.
	text := strings.ReplaceAll(cutMiddle(redact.Secrets(errorText), maxErrorBytes), redact.Mark, "10000000")
	if head, rest, wasCut := strings.Cut(text, cutMark); wasCut {
		// The text was cut in the middle, at places that differ from message to message. So use only its first and last clauses.
		head, rest = strings.ReplaceAll(head, "：", ": "), strings.ReplaceAll(rest, "：", ": ")
		_, tail, _ := strings.Cut(rest, "]")
		head, _, _ = strings.Cut(maskLines(head), ": ")
		tail = tail[max(strings.LastIndex(tail, ": "), strings.LastIndexByte(strings.TrimSpace(tail), '\n'), 0):]
		return firstRunes(head, causeHeadRunes) + " … " + lastRunes(strings.TrimLeft(maskLines(tail), ": "), causeTailRunes)
	}
	return bothEnds(maskLines(text))
}

// maskLines masks each line or clause of a text, and drops repeated clauses. A batch with three bad rows then has the same
// cause as a batch with two.
func maskLines(text string) string {
	var clauses []string
	for line := range strings.Lines(strings.ReplaceAll(mask(shortenAWS(text)), "；", "; ")) {
		for clause := range strings.SplitSeq(line, "; ") {
			clause = oneLine(clause)
			repeats := func(earlier string) bool {
				return earlier == clause || hasAnySuffix(earlier, ": "+clause, "："+clause)
			}
			if clause != "" && !slices.ContainsFunc(clauses, repeats) {
				clauses = append(clauses, clause)
			}
		}
	}
	return strings.Join(clauses, "; ")
}

// bothEnds shortens a long cause. A hash replaces the middle, so causes that differ only there stay distinct.
func bothEnds(cause string) string {
	const markRunes = 16
	if len([]rune(cause)) <= causeHeadRunes+markRunes+causeTailRunes {
		return cause
	}
	return firstRunes(cause, causeHeadRunes) + " …[" + CauseID(cause) + "]… " + lastRunes(cause, causeTailRunes)
}

// ToCause returns the cause under which a failure is grouped.
func (f Failure) ToCause() string {
	if f.Cause != "" {
		return f.Cause
	}
	return CauseOf(f.Error)
}

// WithCause returns f with the given cause. It puts the cause on one line, masks secrets in it and limits its length.
func (f Failure) WithCause(cause string) Failure {
	line := redact.Secrets(oneLine(cause))
	if f.Cause = firstRunes(line, maxNamedRunes); len(f.Cause) < len(line) {
		f.Cause += "…"
	}
	return f
}

// CauseID returns the short hash by which logs and the CLI name a cause.
func CauseID(cause string) string {
	sum := sha256.Sum256([]byte(cause))
	return hex.EncodeToString(sum[:5])
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func firstRunes(text string, n int) string {
	runes := []rune(text)
	return string(runes[:min(n, len(runes))])
}

func lastRunes(text string, n int) string {
	runes := []rune(text)
	return string(runes[max(len(runes)-n, 0):])
}
