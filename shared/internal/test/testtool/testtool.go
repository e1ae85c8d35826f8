// Package testtool holds helpers that tests share, such as finding the external programs that they need.
package testtool

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Require returns the path of a program. It looks where scripts/tools installs programs, and
// then on PATH. If the program is missing, it skips the test and prints why. If CI is set it
// fails the test instead, so that a green CI run has run everything.
func Require(t testing.TB, program string) string {
	t.Helper()
	for _, candidate := range []string{filepath.Join(Root(t), ".tools", "bin", program), program} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	why := fmt.Sprintf("%s needs %s, which is in neither .tools/bin nor PATH; see scripts/tools", t.Name(), program)
	if os.Getenv("CI") != "" {
		t.Fatal(why)
		return ""
	}
	// Print to stderr too, because a skipped test's log is not shown.
	fmt.Fprintln(os.Stderr, "SKIPPED:", why)
	t.Skip(why)
	return ""
}

// Root returns the folder that holds go.mod.
func Root(t testing.TB) string {
	t.Helper()
	goMod, err := exec.CommandContext(t.Context(), "go", "env", "GOMOD").Output()
	if err != nil {
		t.Fatalf("find go.mod: %v", err)
	}
	return filepath.Dir(strings.TrimSpace(string(goMod)))
}
