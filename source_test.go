package siding_test

import (
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding"
)

func filesIn(t *testing.T, fsys fs.FS, roots ...string) (names []string) {
	t.Helper()
	for _, root := range roots {
		require.NoError(t, fs.WalkDir(fsys, root, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				names = append(names, name)
			}
			return err
		}))
	}
	return names
}

func TestSourceHasExactlyTheProductsFiles(t *testing.T) {
	want := []string{"source.go", "go.mod", "go.sum", "LICENSE", "README.md", "CHANGELOG.md"}
	for _, name := range filesIn(t, os.DirFS("."), "docs", "events", "functions", "infra", "scripts/siding", "shared") {
		forTests := strings.HasSuffix(name, "_test.go") || strings.Contains(name, "/testdata/")
		harness := strings.HasPrefix(name, "shared/internal/test/") && path.Dir(name) != "shared/internal/test/testtool"
		editorFile := strings.HasPrefix(path.Base(name), ".") && path.Ext(name) != ".tmpl"
		if !forTests && !harness && !editorFile {
			want = append(want, name)
		}
	}
	assert.Contains(t, want, "shared/internal/operator/scaffold/template/.gitignore.tmpl")
	assert.ElementsMatch(t, want, filesIn(t, siding.Source, "."), "change the patterns in source.go")
}
