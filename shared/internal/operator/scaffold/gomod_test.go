package scaffold

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/settings"
)

func TestChangesToAModuleAreListed(t *testing.T) {
	p := Project{Dir: t.TempDir()}
	read := func(text string) Module {
		require.NoError(t, os.WriteFile(filepath.Join(p.Dir, "go.mod"), []byte("module shop\n"+text), 0o600))
		return p.ReadModule()
	}
	before := read("go 1.24\nrequire example.com/a v1.0.0\nrequire example.com/b v1.0.0\nrequire example.com/same v1.0.0\n")
	after := read("go 1.26\nrequire example.com/a v1.2.0\nrequire example.com/same v1.0.0\nreplace example.com/c => ./c\n")
	assert.Equal(t, []string{
		"changed go from 1.24 to 1.26", "added   replace example.com/c ./c",
		"changed require example.com/a from v1.0.0 to v1.2.0", "removed require example.com/b v1.0.0",
	}, before.ChangesTo(after))
}

func TestTheCopyIsMarkedAndHasNoExamples(t *testing.T) {
	p := Project{Dir: t.TempDir()}
	require.NoError(t, p.copyLibrary())
	dir := filepath.Join(p.Dir, LibraryDir)
	for path, want := range map[string]string{".gitattributes": "linguist-vendored", "RELEASE": settings.Release, "shared/settings/release.go": settings.Release} {
		text, err := os.ReadFile(filepath.Join(dir, path))
		require.NoError(t, err)
		assert.Contains(t, string(text), want)
	}
	assert.NoDirExists(t, filepath.Join(dir, "functions/orders"))
	for _, tool := range tools {
		if rest, ours := cutModule(tool); ours {
			assert.DirExists(t, filepath.Join(dir, rest))
		}
	}
}
