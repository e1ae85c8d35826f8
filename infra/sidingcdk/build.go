package sidingcdk

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/plan"
)

// binary is a function's compiled code.
type binary struct {
	// dir contains only the executable, which is named bootstrap.
	dir string
	// hash is a short hash of that file.
	hash string
}

// buildAll compiles the plan's functions into outdir, several at a time. A package that functions share is built once.
func buildAll(p *plan.Plan, root, outdir string) (map[string]binary, error) {
	outdir, err := filepath.Abs(outdir)
	if err != nil {
		return nil, err
	}
	functions := p.Functions()
	if p.Cluster != nil {
		functions = append(functions, p.Cluster.TopicMaker)
	}
	binaries, started := map[string]binary{}, map[string]bool{}
	var mu sync.Mutex
	var builds errgroup.Group
	builds.SetLimit(runtime.GOMAXPROCS(0))
	for i, f := range functions {
		if started[f.Package] {
			continue
		}
		started[f.Package] = true
		builds.Go(func() error {
			built, err := build(root, f.Package, filepath.Join(outdir, "siding-build", f.Name))
			if err != nil {
				return fmt.Errorf("build %s for function %s: %w", f.Package, f.Name, err)
			}
			mu.Lock()
			defer mu.Unlock()
			binaries[f.Package] = built
			return nil
		})
		// Run the first build alone. With an empty build cache, parallel builds would each compile the packages that they share.
		if i == 0 && builds.Wait() != nil {
			break
		}
	}
	return binaries, builds.Wait()
}

// build compiles pkg for Lambda. It leaves paths, commits and build ids out of the binary, so that the
// same source and Go release give the same bytes, and a deploy updates only the functions that
// changed.
func build(root, pkg, dir string) (binary, error) {
	bootstrap := filepath.Join(dir, "bootstrap")
	// With -buildmode=exe, building a package other than main fails. Without it, go build would write an archive.
	cmd := exec.CommandContext(context.Background(), "go", "build", "-buildmode=exe", "-trimpath", "-buildvcs=false",
		"-ldflags=-s -w -buildid=", "-tags=lambda.norpc", "-o", bootstrap, pkg)
	cmd.Dir = root
	cmd.Env = append(cmd.Environ(), "GOOS=linux", "GOARCH=arm64", "GOARM64=v8.0", "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return binary{}, fmt.Errorf("%w\n%s", err, out)
	}
	// Lambda runs the binary as another user, so make it executable by all, whatever the umask is.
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
