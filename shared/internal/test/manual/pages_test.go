// These tests check the manual's links and examples. An example that is in no other file is in this package,
// which is a main package so that an example can have a main function.
package main

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/siding-dlq/siding/shared/plan"
)

var repository = os.DirFS("../../../..")

// page is what the tests need from a Markdown file.
type page struct {
	links, anchors []string
	blocks         map[string][]string // by language
}

// notInAnchor matches what GitHub drops from a heading to make its anchor.
var notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

func parsePage(t *testing.T, markdown string) page {
	t.Helper()
	source, p := []byte(markdown), page{blocks: map[string][]string{}}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	require.NoError(t, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := node.(type) {
		case *ast.Link:
			p.links = append(p.links, string(n.Destination))
		case *ast.Image:
			p.links = append(p.links, string(n.Destination))
		case *ast.FencedCodeBlock:
			language := string(n.Language(source))
			p.blocks[language] = append(p.blocks[language], string(n.Lines().Value(source)))
		case *ast.Heading:
			words := notInAnchor.ReplaceAllString(strings.ToLower(string(n.Lines().Value(source))), "")
			p.anchors = append(p.anchors, strings.ReplaceAll(words, " ", "-"))
		}
		return ast.WalkContinue, nil
	}))
	return p
}

// read returns the files under the roots whose names end in one of the suffixes, without testdata.
func read(t *testing.T, roots []string, suffixes ...string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, root := range roots {
		require.NoError(t, fs.WalkDir(repository, root, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.Name() == "testdata":
				return fs.SkipDir
			case slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) }):
				var content []byte
				content, err = fs.ReadFile(repository, name)
				files[name] = string(content)
			}
			return err
		}))
	}
	return files
}

func manual(t *testing.T) map[string]page {
	t.Helper()
	pages := map[string]page{}
	for name, markdown := range read(t, []string{"README.md", "CHANGELOG.md", "docs"}, ".md") {
		pages[name] = parsePage(t, markdown)
	}
	readme := pages["README.md"]
	for _, found := range [][]string{readme.links, readme.blocks["go"], readme.blocks["yaml"]} {
		require.NotEmpty(t, found, "the tests would pass without checking anything")
	}
	return pages
}

func TestEveryRelativeLinkResolves(t *testing.T) {
	pages := manual(t)
	for name, p := range pages {
		for _, link := range p.links {
			if strings.Contains(link, "://") {
				continue
			}
			file, anchor, hasAnchor := strings.Cut(link, "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if _, err := fs.Stat(repository, target); err != nil {
				t.Errorf("%s links to %s: %v", name, link, err)
			} else if hasAnchor && !slices.Contains(pages[target].anchors, anchor) {
				t.Errorf("%s links to %s, which is not a heading there", name, link)
			}
		}
	}
}

func TestEveryPageIsInTheContents(t *testing.T) {
	pages := manual(t)
	for name := range pages {
		if link, ok := strings.CutPrefix(name, "docs/"); ok && link != "README.md" {
			assert.Contains(t, pages["docs/README.md"].links, link)
		}
	}
}

func TestEveryYAMLBlockIsAStageFile(t *testing.T) {
	for name, p := range manual(t) {
		for i, block := range p.blocks["yaml"] {
			if !strings.Contains(block, "consumers:") { // it shows only settings of the whole stage
				block += "consumers: {orders: {handler: ./functions/orders}}"
			}
			_, err := plan.Parse("prod", fmt.Sprintf("%s, block %d", name, i+1), []byte(block))
			assert.NoError(t, err)
		}
	}
}

var indentation = regexp.MustCompile(`\n\t+`)

// unindented starts with a newline, so that one such text contains another only as whole lines.
func unindented(code string) string { return indentation.ReplaceAllString("\n"+code, "\n") }

// The templates of `siding init` count as Go files, because a test builds the project that it makes.
func TestEveryGoBlockIsPartOfAGoFile(t *testing.T) {
	var sources []string
	for _, code := range read(t, []string{"functions", "infra", "shared"}, ".go", ".go.tmpl") {
		sources = append(sources, unindented(strings.ReplaceAll(code, "{{.Consumer}}", "orders")))
	}
	for name, p := range manual(t) {
		for _, block := range p.blocks["go"] {
			lines := unindented(block)
			if !slices.ContainsFunc(sources, func(code string) bool { return strings.Contains(code, lines) }) {
				t.Errorf("no Go file has these lines of %s. Copy them from one, or add them to a test in this package:\n%s", name, block)
			}
		}
	}
}
