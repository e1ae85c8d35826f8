package sidingcdk

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/siding-dlq/siding/shared/plan"
)

// binary is a function's compiled code.
type binary struct {
	// dir holds nothing but the file bootstrap.
	dir string
	// hash is a short hash of that file.
	hash string
}

// buildAll compiles each of the plan's packages once, under outdir.
func buildAll(p *plan.Plan, root, outdir string) (map[string]binary, error) {
	outdir, err := filepath.Abs(outdir)
	if err != nil {
		return nil, err
	}
	functions := p.Functions()
	if p.Cluster != nil {
		functions = append(functions, p.Cluster.TopicMaker)
	}
	binaries := map[string]binary{}
	for _, f := range functions {
		if _, built := binaries[f.Package]; built {
			continue
		}
		if binaries[f.Package], err = build(root, f.Package, filepath.Join(outdir, "siding-build", f.Name)); err != nil {
			return nil, fmt.Errorf("build %s for function %s: %w", f.Package, f.Name, err)
		}
	}
	return binaries, nil
}

// build compiles pkg for Lambda. It leaves paths, commits and build ids out of the binary, so that the
// same source and Go release give the same bytes, and a deploy updates only the functions that
// changed.
func build(root, pkg, dir string) (binary, error) {
	bootstrap := filepath.Join(dir, "bootstrap")
	// With -buildmode=exe, a package that is not main is an error, not an archive.
	cmd := exec.CommandContext(context.Background(), "go", "build", "-buildmode=exe", "-trimpath", "-buildvcs=false",
		"-ldflags=-s -w -buildid=", "-tags=lambda.norpc", "-o", bootstrap, pkg)
	cmd.Dir = root
	cmd.Env = append(cmd.Environ(), "GOOS=linux", "GOARCH=arm64", "GOARM64=v8.0", "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return binary{}, fmt.Errorf("%w\n%s", err, out)
	}
	// Lambda runs it as another user, whatever the umask was here.
	if err := os.Chmod(bootstrap, 0o755); err != nil {
		return binary{}, err
	}
	code, err := os.ReadFile(bootstrap)
	if err != nil {
		return binary{}, err
	}
	sum := sha256.Sum256(code)
	return binary{dir: dir, hash: hex.EncodeToString(sum[:6])}, nil
}
