// Package scaffold starts a project that uses Siding. Siding's module is not
// published, so the project gets a copy of it, which go.mod points at.
package scaffold

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"golang.org/x/mod/module"

	"github.com/siding-dlq/siding"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/plan"
)

const (
	sidingModule = "github.com/siding-dlq/siding"
	// LibraryDir is where a project keeps its copy of Siding.
	LibraryDir = "third_party/siding"
)

// tools are the programs that Siding builds inside a project. Listing them keeps
// their dependencies in its go.mod and go.sum.
var tools = append([]string{
	sidingModule + "/scripts/siding",
	plan.ArchiverPackage, plan.TimerPackage, plan.PublishPackage, plan.RabbitDLQPackage, plan.WatcherPackage,
	plan.TopicMakerPackage, plan.ConfigurerPackage,
}, local.Programs...)

//go:embed all:template
var templates embed.FS

// Project describes the project to create or upgrade.
type Project struct {
	Dir string
	// Module is used only if Dir has no go.mod.
	Module   string
	Consumer string
	// LibraryOnly adds or replaces the copy of Siding, and writes no example.
	LibraryOnly bool
}

// Check reports what is wrong with the names.
func (p Project) Check() error {
	if !exists(filepath.Join(p.Dir, "go.mod")) {
		if err := module.CheckImportPath(p.Module); err != nil {
			return fmt.Errorf("%w; name the module with --module", err)
		}
	}
	// "local" is the longest stage name in a new project, so it leaves the least room for the consumer's name.
	_, err := plan.Parse("local", "--consumer", fmt.Appendf(nil, "consumers: {%q: {handler: ./h}}", p.Consumer))
	return err
}

// Write creates the project and returns the paths of the files that are for the user to edit. It changes nothing if it
// would have to overwrite such a file.
func (p Project) Write(ctx context.Context) (written []string, err error) {
	if _, err := exec.LookPath("go"); err != nil {
		return nil, fmt.Errorf("a project needs Go: %w", err)
	}
	own, err := p.ownFiles()
	if err != nil {
		return nil, err
	}
	if err := p.copyLibrary(); err != nil {
		return nil, err
	}
	for _, f := range own {
		path := filepath.Join(p.Dir, f.path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, f.data, 0o644)); err != nil {
			return nil, err
		}
		written = append(written, f.path)
	}
	return written, p.editModule(ctx)
}

type file struct {
	path string
	data []byte
}

// optional lists the template files that are skipped if the project already has them.
var optional = []string{"README.md", ".gitignore"}

// ownFiles renders the templates. It fails if the project already has one of the files, unless that file is optional.
func (p Project) ownFiles() (files []file, err error) {
	if p.LibraryOnly {
		return nil, nil
	}
	var taken []string
	err = fs.WalkDir(templates, "template", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		path := strings.TrimSuffix(strings.TrimPrefix(name, "template/"), ".tmpl")
		path = strings.Replace(path, "functions/handler/", "functions/"+p.Consumer+"/", 1)
		if exists(filepath.Join(p.Dir, path)) {
			if !slices.Contains(optional, path) {
				taken = append(taken, path)
			}
			return nil
		}
		var text bytes.Buffer
		err = template.Must(template.ParseFS(templates, name)).Execute(&text, p)
		files = append(files, file{path, text.Bytes()})
		return err
	})
	if len(taken) > 0 {
		return nil, fmt.Errorf("%s already has %s, so nothing was written: choose another folder, or add only Siding itself with --library-only",
			p.Dir, strings.Join(taken, ", "))
	}
	return files, err
}

func (p Project) editModule(ctx context.Context) error {
	edit := []string{"mod", "edit", "-require=" + sidingModule + "@v0.0.0", "-replace=" + sidingModule + "=./" + LibraryDir}
	for _, tool := range tools {
		edit = append(edit, "-tool="+tool)
	}
	steps := [][]string{append(edit, p.dropStaleTools()...), {"mod", "tidy"}}
	if !exists(filepath.Join(p.Dir, "go.mod")) {
		steps = slices.Insert(steps, 0, []string{"mod", "init", p.Module})
		// Start from Siding's go.sum, so that downloads are checked against the modules that Siding was tested with.
		sums, _ := siding.Source.ReadFile("go.sum") // always embedded
		if err := os.WriteFile(filepath.Join(p.Dir, "go.sum"), sums, 0o644); err != nil {
			return err
		}
	}
	for _, step := range steps {
		cmd := exec.CommandContext(ctx, "go", step...)
		cmd.Dir = p.Dir
		if said, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("go mod %s: %w\n%s\nThe files are written. Once that is fixed, run init there again with --library-only", step[1], err, bytes.TrimSpace(said))
		}
	}
	return nil
}

// dropStaleTools returns the `go mod edit` flags that remove the tool lines for programs that
// Siding no longer has. They would make `go mod tidy` fail.
func (p Project) dropStaleTools() (flags []string) {
	for line := range p.ReadModule() {
		tool, isTool := strings.CutPrefix(line, "tool ")
		if dir, ours := cutModule(tool); isTool && ours && !exists(filepath.Join(p.Dir, LibraryDir, dir)) {
			flags = append(flags, "-droptool="+tool)
		}
	}
	return flags
}

// cutModule returns a package's folder in Siding's source, and whether the package belongs to Siding.
func cutModule(pkg string) (dir string, ours bool) { return strings.CutPrefix(pkg, sidingModule+"/") }
