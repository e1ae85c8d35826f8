package where

import (
	"fmt"
	"regexp"
	"strconv"
)

var (
	quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`")
	// bareValue matches an operator and the word after it. It captures the word, and any opening bracket that follows,
	// which marks a call or an index.
	bareValue = regexp.MustCompile(`(?:[=!]=|\b(?:contains|startsWith|endsWith|matches)\s|\bin\s*\[)\s*([^\s"()\[\]&|,=]+)([(\[]?)`)
)

// Hint returns advice about an unquoted word that may have been meant as text, or "" if there is none. For example,
// `status == paid` is valid, but compares two fields.
func (c *Condition) Hint() string { return c.hint }

// hintFor reads the source and not its syntax tree, because an unquoted id or address often fails to parse.
func hintFor(source string) string {
	for _, match := range bareValue.FindAllStringSubmatch(quoted.ReplaceAllLiteralString(source, `""`), -1) {
		word := match[1]
		switch _, err := strconv.ParseFloat(word, 64); {
		case err == nil, match[2] != "", word == "true", word == "false", word == "nil":
		case word == "null":
			return "JSON's null is written nil in a condition."
		default:
			return fmt.Sprintf("If %s is text and not a field, put it in quotes: %q.", word, word)
		}
	}
	return ""
}
