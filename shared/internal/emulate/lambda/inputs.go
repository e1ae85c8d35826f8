package lambda

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// sourceExtensions are the extensions of the files that `go build` reads in a package's folder.
var sourceExtensions = []string{".go", ".s", ".S", ".c", ".h", ".cc", ".cpp", ".hpp", ".syso"}

// Inputs are a program's editable source files. They are the files in the main modules, and
// in modules that go.mod replaces with a local folder. All paths are absolute.
type Inputs struct {
	// packages maps each package's folder to its go:embed patterns.
	packages map[string][]string
	// files are single files, such as go.mod, go.sum and go.work.
	files map[string]bool
	// folders holds each folder that contains an input, and its parents up to the module's root.
	folders map[string]bool
}

// listedPackage and listedModule are parts of what `go list -json` prints.
type (
	listedPackage struct {
		ImportPath, Dir           string
		EmbedPatterns, EmbedFiles []string
		Module                    *listedModule
	}
	listedModule struct {
		Path, Dir, Version string
		Main               bool
		Replace            *listedModule
	}
)

func (m *listedModule) editable() bool {
	return m != nil && m.Dir != "" && (m.Main || m.Replace != nil && m.Replace.Version == "")
}

// Inputs asks the go command what a main package is built from. The package need not compile.
func (b *Builder) Inputs(ctx context.Context, pkg string) (Inputs, error) {
	listing, err := b.goOutput(ctx, "list", "-e", "-deps", "-buildvcs=false", buildTags, "-json=ImportPath,Dir,EmbedPatterns,EmbedFiles,Module", "--", pkg)
	if err != nil {
		return Inputs{}, err
	}
	roots, err := b.goOutput(ctx, "env", "GOMOD", "GOWORK")
	if err != nil {
		return Inputs{}, err
	}
	in := Inputs{map[string][]string{}, map[string]bool{}, map[string]bool{}}
	for line := range strings.Lines(string(roots)) {
		if file := strings.TrimSpace(line); filepath.IsAbs(file) {
			in.addModuleFile(file)
		}
	}
	modules := map[string]string{} // folders, by module path
	var missing []string
	for decoder := json.NewDecoder(bytes.NewReader(listing)); decoder.More(); {
		var p listedPackage
		switch err := decoder.Decode(&p); {
		case err != nil:
			return Inputs{}, fmt.Errorf("read the output of go list: %w", err)
		case p.Module.editable():
			modules[p.Module.Path] = p.Module.Dir
			in.addPackage(p.Module.Dir, p)
		case p.Dir == "":
			missing = append(missing, p.ImportPath)
		}
	}
	// The user may save an import before writing the package, so include the folder where the package will be.
	for _, importPath := range missing {
		for module, root := range modules {
			if rest, ok := strings.CutPrefix(importPath, module+"/"); ok {
				in.addPackage(root, listedPackage{Dir: filepath.Join(root, rest)})
			}
		}
	}
	if len(modules) == 0 && len(missing) > 0 {
		return Inputs{}, fmt.Errorf("cannot find package %s", missing[0])
	}
	return in, nil
}

func (b *Builder) goOutput(ctx context.Context, args ...string) ([]byte, error) {
	var diagnostics bytes.Buffer
	cmd := b.goCommand(ctx, args...)
	cmd.Stderr = &diagnostics
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w\n%s", args[0], err, bytes.TrimSpace(diagnostics.Bytes()))
	}
	return output, nil
}

func (in Inputs) addModuleFile(file string) {
	folder := filepath.Dir(file)
	in.folders[folder], in.files[file], in.files[filepath.Join(folder, "go.sum")] = true, true, true
}

func (in Inputs) addPackage(root string, p listedPackage) {
	in.addModuleFile(filepath.Join(root, "go.mod"))
	addFolder := func(folder string) {
		for ; len(folder) > len(root); folder = filepath.Dir(folder) {
			in.folders[folder] = true
		}
	}
	addFolder(p.Dir)
	for _, file := range p.EmbedFiles {
		addFolder(filepath.Dir(filepath.Join(p.Dir, file)))
	}
	var patterns []string
	for _, pattern := range p.EmbedPatterns {
		pattern = strings.TrimPrefix(pattern, "all:")
		patterns = append(patterns, pattern)
		// A pattern may match nothing yet. Include the folders in which its first match would appear.
		addFolder(filepath.Join(p.Dir, pattern))
	}
	in.packages[p.Dir] = patterns
}

// Folders returns the folders in which an input can change. Some may not exist.
func (in Inputs) Folders() []string { return slices.Sorted(maps.Keys(in.folders)) }

// Includes reports whether writing, creating or removing path could change the program.
func (in Inputs) Includes(path string) bool {
	if in.files[path] || in.folders[path] {
		return true
	}
	if _, ok := in.packages[filepath.Dir(path)]; ok && isSource(filepath.Base(path)) {
		return true
	}
	for folder, patterns := range in.packages {
		if name, inside := strings.CutPrefix(path, folder+"/"); inside && isEmbedded(name, patterns) {
			return true
		}
	}
	return false
}

func isSource(name string) bool {
	ignored := name[0] == '.' || name[0] == '_' || strings.HasSuffix(name, "_test.go")
	return !ignored && slices.Contains(sourceExtensions, filepath.Ext(name))
}

// isEmbedded reports whether any pattern matches the relative path name, or one of its parent folders.
func isEmbedded(name string, patterns []string) bool {
	for ; name != "."; name = filepath.Dir(name) {
		for _, pattern := range patterns {
			if matches, _ := filepath.Match(pattern, name); matches { // the build reports a malformed pattern
				return true
			}
		}
	}
	return false
}
