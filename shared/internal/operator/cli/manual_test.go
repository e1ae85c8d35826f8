package cli

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

var (
	shellBlock    = regexp.MustCompile("(?s)```sh\n(.*?)```")
	inlineCommand = regexp.MustCompile("`((?:go tool )?siding [^`]+)`")
)

// This test is not with the manual's others, in test/manual, because the command tree is not exported.
func TestTheManualUsesOnlyRealCommandsAndFlags(t *testing.T) {
	checked := 0
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/*/*.md"} {
		pages, err := filepath.Glob("../../../../" + pattern)
		require.NoError(t, err)
		require.NotEmpty(t, pages, pattern)
		for _, page := range pages {
			markdown, err := os.ReadFile(page)
			require.NoError(t, err)
			for _, args := range sidingCommands(t, page, string(markdown)) {
				assert.NoError(t, checkCommand(args), "%s: siding %s", page, strings.Join(args, " "))
				checked++
			}
		}
	}
	assert.Greater(t, checked, 100, "the test would pass without checking much")
}

func TestAWrongCommandInAPageIsNoticed(t *testing.T) {
	for markdown, want := range map[string]string{
		"```sh\nsiding lss\n```":                                `unknown command "lss"`,
		"```sh\nsiding ls --where 'a > 1' \\\n  --dry-run\n```": "unknown flag: --dry-run",
		"```sh\npay() { echo | siding send $1 --line; }\n```":   "unknown flag: --line",
		"```sh\nA=b go tool siding status -x &\n```":            "unknown shorthand flag: 'x'",
		"Run `siding resume orders --wait`.":                    "unknown flag: --wait",
	} {
		commands := sidingCommands(t, "page.md", markdown)
		require.Len(t, commands, 1, markdown)
		assert.ErrorContains(t, checkCommand(commands[0]), want)
	}
}

// sidingCommands returns the arguments of each call of siding in a page's shell blocks and inline code.
func sidingCommands(t *testing.T, page, markdown string) (commands [][]string) {
	t.Helper()
	for _, match := range append(shellBlock.FindAllStringSubmatch(markdown, -1), inlineCommand.FindAllStringSubmatch(markdown, -1)...) {
		script, err := syntax.NewParser().Parse(strings.NewReader(match[1]), page)
		require.NoError(t, err, match[1])
		syntax.Walk(script, func(node syntax.Node) bool {
			call, ok := node.(*syntax.CallExpr)
			if !ok {
				return true
			}
			at := slices.IndexFunc(call.Args, func(word *syntax.Word) bool { return word.Lit() == "siding" })
			if at == 0 || at == 2 && call.Args[1].Lit() == "tool" {
				args, err := expand.Fields(nil, call.Args[at+1:]...) // removes quotes, and runs nothing
				require.NoError(t, err, match[1])
				commands = append(commands, args)
			}
			return true
		})
	}
	return commands
}

// checkCommand parses a command line without running it. The last flag may lack its value, as in a sentence about that flag.
func checkCommand(args []string) error {
	verb, rest, err := new(app).command().Find(args)
	if err != nil {
		return err
	}
	verb.InitDefaultHelpFlag()
	err = verb.ParseFlags(rest)
	if _, lacksValue := errors.AsType[*pflag.ValueRequiredError](err); lacksValue {
		return nil
	}
	return err
}
