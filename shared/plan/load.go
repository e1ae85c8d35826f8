package plan

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileBytes is the size of the largest stage file.
const maxFileBytes = 256 << 10

// Load reads a stage file. The stage is named after it: prod.yaml is prod.
func Load(path string) (*Plan, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the stage file: %w", err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read the stage file: %w", err)
	}
	return Parse(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), path, data)
}

// Parse builds a plan from the text of a stage file. It reads no file: filename only labels the problems.
// Its error is an *Error, which lists every problem.
func Parse(stage, filename string, data []byte) (*Plan, error) {
	var doc document
	var p *Plan
	if root, problem := parseYAML(data); problem != nil {
		doc.problems = append(doc.problems, *problem)
	} else {
		p = readStage(stage, &field{doc: &doc, node: root, line: root.Line})
	}
	if doc.exhausted() {
		// Reading stopped halfway, so the other problems may be false.
		doc.problems = []Problem{{Message: fmt.Sprintf("its aliases expand to more than %d MiB", maxExpandedBytes>>20)}}
	}
	if len(doc.problems) > 0 {
		slices.SortStableFunc(doc.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
		return nil, &Error{File: filename, Problems: slices.Compact(doc.problems)}
	}
	return p, nil
}

// parseYAML returns the file's node tree, in which aliases are still pointers
// and each value is still the text that was typed.
func parseYAML(data []byte) (*yaml.Node, *Problem) {
	if len(data) > maxFileBytes {
		return nil, &Problem{Message: fmt.Sprintf("is larger than the limit of %d KiB", maxFileBytes>>10)}
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, syntaxProblem(err, nil)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var root *yaml.Node
	for {
		var next yaml.Node
		err := decoder.Decode(&next)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, &Problem{Line: 1, Message: "is empty; a stage needs at least one entry under consumers"}
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxProblem(err, text)
		case isNull(next.Content[0]):
		case root != nil:
			return nil, &Problem{Line: next.Line, Message: "a second YAML document starts here; a file holds one stage"}
		default:
			root = next.Content[0]
		}
	}
}

var yamlErrorPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// commonMistakes are causes of YAML syntax errors that the parser does not name and an editor may not
// show.
var commonMistakes = []struct {
	pattern *regexp.Regexp
	says    string
}{
	{regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`), "is indented with a tab; use spaces"},
	{regexp.MustCompile(`(?m)^[^#\n]*\x{a0}`), "has a no-break space; use a plain one"},
	{regexp.MustCompile("(?m)^```"), "is a Markdown fence; remove it"},
}

func syntaxProblem(err error, text []byte) *Problem {
	problem := Problem{Message: "not valid YAML: " + yamlErrorPrefix.ReplaceAllString(err.Error(), "")}
	if match := yamlErrorPrefix.FindStringSubmatch(err.Error()); match != nil {
		problem.Line, _ = strconv.Atoi(match[1])
	}
	for _, mistake := range commonMistakes {
		if at := mistake.pattern.FindIndex(text); at != nil {
			problem.Message += fmt.Sprintf(" (line %d %s)", bytes.Count(text[:at[0]], []byte("\n"))+1, mistake.says)
		}
	}
	return &problem
}
