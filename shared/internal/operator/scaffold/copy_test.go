package scaffold

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheCopyRefersToNothingThatItLeavesOut(t *testing.T) {
	project := t.TempDir()
	require.NoError(t, Project{Dir: project}.copyLibrary())
	dir := filepath.Join(project, LibraryDir)
	assert.NoDirExists(t, filepath.Join(dir, "docs/contributors"))

	patterns := map[string]*regexp.Regexp{
		".md": regexp.MustCompile(`\]\((\.\./[^)#]*|[\w/.-]+\.md)[)#]`),
		".go": regexp.MustCompile(`(?m)^(?:import |\t)(?:\w+ )?"` + sidingModule + `/(.+)"$`),
	}
	found := map[string]int{}
	require.NoError(t, filepath.WalkDir(dir, func(file string, _ fs.DirEntry, err error) error {
		kind := filepath.Ext(file)
		if err != nil || patterns[kind] == nil {
			return err
		}
		from := map[string]string{".md": filepath.Dir(file), ".go": dir}[kind]
		text, err := os.ReadFile(file)
		for _, match := range patterns[kind].FindAllStringSubmatch(string(text), -1) {
			found[kind]++
			assert.True(t, exists(filepath.Join(from, match[1])), "%s refers to %s", file, match[1])
		}
		return err
	}))
	assert.Greater(t, found[".md"], 100, "the other links stay")
	assert.Greater(t, found[".go"], 100)
}
