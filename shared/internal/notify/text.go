package notify

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
)

const (
	// maxSubject is SNS's limit.
	maxSubject = 99
	// maxValue is how many characters of a letter's field are shown.
	maxValue = 300
)

// text is a notification before it is formatted for email or chat.
type text struct {
	title, summary string
	facts, steps   []line
}

// line is a label and a value that is shown as code.
type line struct{ label, value string }

func describe(stage, consumer string, n ledger.Notice) text {
	flags := fmt.Sprintf(" --stage %s --consumer %s", stage, consumer)
	at := n.At.UTC().Format(time.DateTime) + " UTC"
	if n.CauseID == "" {
		return text{
			title: fmt.Sprintf("Too many new causes in %s (%s)", consumer, stage),
			summary: fmt.Sprintf("At %s, this consumer went over %d new or returning causes in an hour. "+
				"No more are reported until that hour ends. Their letters are still archived.", at, maxNotices),
			steps: []line{{"See every cause", "siding groups" + flags + " --since 2h"}},
		}
	}
	kind, id := "New", inert(n.CauseID)
	if n.Returning {
		kind = "Returning"
	}
	t := text{
		title:   fmt.Sprintf("%s cause of dead letters in %s (%s)", kind, consumer, stage),
		summary: fmt.Sprintf("Archived at %s. Further letters of this cause are not reported while it goes on.", at),
		steps: []line{
			{"See its letters", "siding ls" + flags + " --cause " + id},
			{"Once it is fixed", "siding replay" + flags + " --cause " + id},
		},
	}
	if n.Reason == string(letter.Unknown) {
		t.summary += " Check first whether each one's run took effect. If it did, a replay would do it twice."
		t.steps = []line{
			t.steps[0],
			{"Those that took effect", "siding discard ID..." + flags + " --took-effect --note TEXT"},
			{"Those that did not", "siding replay ID..." + flags + " --rerun-unknown"},
		}
	}
	errorType := n.ErrorType
	if !typeName.MatchString(errorType) {
		errorType = inert(errorType)
	}
	for _, fact := range []line{
		{"Consumer", consumer}, {"Reason", inert(n.Reason)}, {"Error type", errorType}, {"Error code", inert(n.Code)},
		{"Cause", inert(n.Cause)}, {"Cause id", id}, {"Letters so far", fmt.Sprint(n.Letters)},
	} {
		if fact.value != "" {
			t.facts = append(t.facts, fact)
		}
	}
	return t
}

// subject returns the title, cut to fit an email's subject. SNS requires ASCII there, and titles are always ASCII.
func (t text) subject() string { return t.title[:min(len(t.title), maxSubject)] }

// byProtocol returns the message in SNS's JSON structure. Email gets plain text. Every other subscriber gets the custom
// notification format of "Amazon Q Developer in chat applications" (formerly AWS Chatbot).
func (t text) byProtocol() string {
	const plain, markdown = "%s: %s", "%s: `%s`"
	paragraphs := func(facts []string, rest ...string) string {
		return strings.TrimSpace(strings.Join(facts, "\n") + "\n\n" + strings.Join(rest, "\n\n"))
	}
	chat := map[string]any{
		"version": "1.0",
		"source":  "custom",
		"content": map[string]any{
			"textType":    "client-markdown",
			"title":       t.title,
			"description": paragraphs(format(t.facts, "- "+markdown), t.summary),
			"nextSteps":   format(t.steps, markdown),
		},
	}
	email := t.title + "\n\n" + paragraphs(format(t.facts, plain), t.summary, strings.Join(format(t.steps, plain), "\n"))
	return toJSON(map[string]string{"default": toJSON(chat), "email": email})
}

func format(lines []line, layout string) []string {
	formatted := make([]string, len(lines))
	for i, l := range lines {
		formatted[i] = fmt.Sprintf(layout, l.label, l.value)
	}
	return formatted
}

func toJSON(v any) string {
	data, _ := json.Marshal(v) // it holds only strings
	return string(data)
}

var (
	// typeName matches a Go type's name, such as *url.Error. Its dot is not escaped as a host name's would be.
	typeName = regexp.MustCompile(`^\*?\w+\.\w*[A-Z][a-z]\w*$`)
	hostDot  = regexp.MustCompile(`\.(\pL)`)
	// Slack reads mentions and links even inside code, and a backtick would end the code.
	markup = strings.NewReplacer("`", "'", "<", "‹", ">", "›", "@", "(at)", "://", "[:]//")
)

// inert makes a letter's text safe to show in chat or mail. The result is one line, with nothing that would be read as a
// mention, a link or the end of a code span.
func inert(value string) string {
	value = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, value)
	return strings.TrimSpace(hostDot.ReplaceAllString(markup.Replace(value), "[.]$1"))
}

func cut(value string) string {
	if runes := []rune(value); len(runes) > maxValue {
		return string(runes[:maxValue]) + "…"
	}
	return value
}
