package lambda

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

// EmulatorPackage is AWS's runtime emulator, which go.mod must list as a tool.
const EmulatorPackage = "github.com/aws/aws-lambda-runtime-interface-emulator/cmd/aws-lambda-rie"

// bootstrap is what Lambda requires a function's binary to be called.
const bootstrap = "bootstrap"

// Binary is a built program, alone in its folder.
type Binary struct {
	Path string
	// Hash is a short hash of its content.
	Hash string
}

// Builder builds each main package once, for one stack.
type Builder struct {
	project, cache, private string
	progress                io.Writer
	built                   map[string]Binary
}

// NewBuilder returns a builder that runs `go build` in project.
func NewBuilder(project string, progress io.Writer) (*Builder, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("find a folder for built functions: %w", err)
	}
	private, err := os.MkdirTemp("", "siding-local-")
	if err != nil {
		return nil, err
	}
	return &Builder{project, filepath.Join(cache, "siding", "build"), private, progress, map[string]Binary{}}, nil
}

// Close deletes the binaries that Build returned.
func (b *Builder) Close() error { return os.RemoveAll(b.private) }

// Build returns a copy of the package's binary that no later build will change.
func (b *Builder) Build(ctx context.Context, pkg string) (Binary, error) {
	if binary, ok := b.built[pkg]; ok {
		return binary, nil
	}
	_, _ = fmt.Fprintf(b.progress, "building %s\n", pkg)
	folder := shortHash([]byte(pkg))
	content, err := b.compile(ctx, pkg, filepath.Join(b.cache, folder))
	if err != nil {
		return Binary{}, fmt.Errorf("build %s: %w", pkg, err)
	}
	binary := Binary{Path: filepath.Join(b.private, folder, bootstrap), Hash: shortHash(content)}
	if err := os.Mkdir(filepath.Dir(binary.Path), 0o700); err != nil {
		return Binary{}, err
	}
	if err := os.WriteFile(binary.Path, content, 0o700); err != nil {
		return Binary{}, err
	}
	b.built[pkg] = binary
	return binary, nil
}

// compile builds into a cache folder, because `go build` skips linking when its
// output is up to date. It locks the folder, which other stacks share.
func (b *Builder) compile(ctx context.Context, pkg, folder string) ([]byte, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.Open(folder)
	if err != nil {
		return nil, err
	}
	defer closeAll(lock)
	if err := acquire(ctx, lock); err != nil {
		return nil, err
	}
	output := filepath.Join(folder, bootstrap)
	cmd := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-tags=lambda.norpc", "-ldflags=-s -w", "-o", output, "--", pkg)
	cmd.Dir = b.project
	cmd.Env = append(cmd.Environ(), "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH)
	if diagnostics, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w\n%s", cmp.Or(ctx.Err(), err), bytes.TrimSpace(diagnostics))
	}
	content, err := os.ReadFile(output)
	if bytes.HasPrefix(content, []byte("!<arch>")) {
		return nil, errors.New("it is not a main package")
	}
	return content, err
}

// acquire locks f until it is closed.
func acquire(ctx context.Context, f *os.File) error {
	for {
		err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func shortHash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:6])
}
