package scaffold

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"golang.org/x/mod/modfile"

	"github.com/siding-dlq/siding/shared/settings"
)

// unusedByProjects are the parts of Siding's source that a project never builds or reads. copyLibrary removes them. It
// also removes the examples: every function except the drill and the tools.
var unusedByProjects = []string{
	"docs/contributors", "events", "infra/app", "infra/stages", "shared/e2e", "shared/entry/testkit", "shared/internal/test",
}

// copyLibrary writes the project's copy of Siding, replacing any earlier copy.
func (p Project) copyLibrary() error {
	dir := filepath.Join(p.Dir, LibraryDir)
	if exists(dir) {
		goMod, _ := os.ReadFile(filepath.Join(dir, "go.mod")) // if it cannot be read, it names no module
		if modfile.ModulePath(goMod) != sidingModule || exists(filepath.Join(dir, ".git")) {
			return fmt.Errorf("%s is not a copy of Siding that init made, so nothing was written: move it away", dir)
		}
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}
	if err := unpack(dir); err != nil {
		return err
	}
	unused := slices.Clone(unusedByProjects)
	functions, err := os.ReadDir(filepath.Join(dir, "functions"))
	for _, f := range functions {
		if f.Name() != "drill" && !slices.Contains(tools, sidingModule+"/functions/"+f.Name()) {
			unused = append(unused, "functions/"+f.Name())
		}
	}
	for _, path := range unused {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, path)))
	}
	for path, text := range map[string]string{
		// GitHub then leaves the copy out of a repository's languages, and folds it in a review.
		".gitattributes":             "* linguist-vendored linguist-generated\n",
		"RELEASE":                    settings.Release + "\n",
		"shared/settings/release.go": fmt.Sprintf("package settings\n\n// Release is the release of Siding that this is a copy of.\nvar Release = %q\n", settings.Release),
		"source.go":                  "// Package siding holds this copy's source, for `siding init`.\npackage siding\n\nimport \"embed\"\n\n//go:embed all:*\nvar Source embed.FS\n",
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, path), []byte(text), 0o644))
	}
	return errors.Join(err, removeDeadLinks(dir))
}

// linkToFolder matches a Markdown link whose target is a relative path containing a slash. It captures the link's text
// and the path.
var linkToFolder = regexp.MustCompile(`\[([^\[\]]+)\]\(([\w.-]+/[\w./-]*)(?:#[^)]*)?\)`)

// removeDeadLinks replaces a link with its plain text if the linked file is not in the copy.
func removeDeadLinks(dir string) error {
	return filepath.WalkDir(dir, func(page string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(page) != ".md" {
			return err
		}
		text, err := os.ReadFile(page)
		if err != nil {
			return err
		}
		return os.WriteFile(page, linkToFolder.ReplaceAllFunc(text, func(link []byte) []byte {
			if parts := linkToFolder.FindSubmatch(link); !exists(filepath.Join(filepath.Dir(page), string(parts[2]))) {
				return parts[1]
			}
			return link
		}), 0o644)
	})
}
