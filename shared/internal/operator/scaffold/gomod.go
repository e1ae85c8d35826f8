package scaffold

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/mod/modfile"
)

// Module holds the lines of a go.mod. A key is the start of a line, such as "require PATH", and its value is the rest.
type Module map[string]string

// ReadModule reads the project's go.mod. The result is empty if the file is missing or invalid. Reporting an invalid
// file is left to the go command.
func (p Project) ReadModule() Module {
	m := Module{}
	data, _ := os.ReadFile(filepath.Join(p.Dir, "go.mod"))
	goMod, err := modfile.Parse("go.mod", data, nil)
	if err != nil {
		return m
	}
	if goMod.Go != nil {
		m["go"] = goMod.Go.Version
	}
	for _, r := range goMod.Require {
		m["require "+r.Mod.Path] = r.Mod.Version
	}
	for _, r := range goMod.Replace {
		m["replace "+r.Old.Path] = r.New.String()
	}
	for _, t := range goMod.Tool {
		m["tool "+t.Path] = ""
	}
	return m
}

// ChangesTo describes each difference between m and a later version of the same go.mod.
func (m Module) ChangesTo(later Module) (changes []string) {
	all := maps.Clone(m)
	maps.Copy(all, later)
	for _, line := range slices.Sorted(maps.Keys(all)) {
		was, wasThere := m[line]
		switch now, isThere := later[line]; {
		case !wasThere:
			changes = append(changes, "added   "+line+" "+now)
		case !isThere:
			changes = append(changes, "removed "+line+" "+was)
		case was != now:
			changes = append(changes, "changed "+line+" from "+was+" to "+now)
		}
	}
	return changes
}
