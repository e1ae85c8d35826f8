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
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// EmulatorPackage is AWS's runtime emulator, which go.mod must list as a tool.
const EmulatorPackage = "github.com/aws/aws-lambda-runtime-interface-emulator/cmd/aws-lambda-rie"

// bootstrap is the name that Lambda requires for a function's binary.
const bootstrap = "bootstrap"

// buildTags leaves out the RPC mode of aws-lambda-go, as a deploy does.
const buildTags = "-tags=lambda.norpc"

// Target is a main package and how to build it.
type Target struct {
	Package string
	// Debug builds it for a debugger.
	Debug bool
}

func (t Target) String() string {
	if t.Debug {
		return t.Package + " for debugging"
	}
	return t.Package
}

// flags returns the target's own flags for `go build`.
func (t Target) flags() []string {
	if !t.Debug {
		return []string{"-ldflags=-s -w"}
	}
	// The first three flags override anything in GOFLAGS that strips source paths or debug tables. The last turns
	// off optimisation only for the user's own modules, so the AWS SDK can still come from the build cache.
	return []string{"-trimpath=false", "-ldflags=", "-gcflags=all=", "-gcflags=work=-N -l"}
}

// Binary is a built program, in a folder of its own.
type Binary struct {
	Target Target
	Path   string
	// Hash is a short hash of its content.
	Hash string
}

// Remove deletes the binary. Call it only when no more processes will be started from it.
func (b Binary) Remove() error { return os.RemoveAll(filepath.Dir(b.Path)) }

// Builder builds the programs of one stack. It is safe for concurrent use, provided that its progress writer is too.
type Builder struct {
	project, cache, private string
	progress                io.Writer

	mu    sync.Mutex
	built map[Target]Binary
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
	return &Builder{project: project, cache: filepath.Join(cache, "siding", "build"), private: private, progress: progress, built: map[Target]Binary{}}, nil
}

// Close deletes the binaries that Build returned.
func (b *Builder) Close() error { return os.RemoveAll(b.private) }

// Folder returns a private folder that lasts until Close.
func (b *Builder) Folder() string { return b.private }

// Build returns the target's binary, and builds it only the first time.
func (b *Builder) Build(ctx context.Context, t Target) (Binary, error) {
	b.mu.Lock()
	binary, ok := b.built[t]
	b.mu.Unlock()
	if ok {
		return binary, nil
	}
	_, _ = fmt.Fprintf(b.progress, "building %s\n", t)
	return b.Rebuild(ctx, t)
}

// Rebuild builds the target from the source as it is now, and returns a copy that no later
// build will change. If the content is the same as last time, it returns the same Binary.
func (b *Builder) Rebuild(ctx context.Context, t Target) (Binary, error) {
	content, err := b.compile(ctx, t, filepath.Join(b.cache, shortHash([]byte(t.String()))))
	if err != nil {
		return Binary{}, fmt.Errorf("build %s: %w", t, err)
	}
	hash := shortHash(content)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.built[t].Hash == hash {
		return b.built[t], nil
	}
	folder, err := os.MkdirTemp(b.private, "")
	if err != nil {
		return Binary{}, err
	}
	binary := Binary{Target: t, Path: filepath.Join(folder, bootstrap), Hash: hash}
	// Block forks during the write. A child forked now would keep the file open for writing, and
	// then the file could not be executed.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(binary.Path, content, 0o700); err != nil {
		return Binary{}, err
	}
	b.built[t] = binary
	return binary, nil
}

// goCommand returns a go command that runs in the project, for this machine.
func (b *Builder) goCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = b.project
	cmd.Env = append(cmd.Environ(), "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH)
	return cmd
}

// compile builds into a cache folder, because `go build` skips linking when its output is up
// to date. Other stacks share the folder, so compile locks it.
func (b *Builder) compile(ctx context.Context, t Target, folder string) ([]byte, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(folder, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return nil, err
	}
	output := filepath.Join(folder, bootstrap)
	cmd := b.goCommand(ctx, slices.Concat([]string{"build", "-buildvcs=false", buildTags, "-o", output}, t.flags(), []string{"--", t.Package})...)
	if diagnostics, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w\n%s", cmp.Or(ctx.Err(), err), bytes.TrimSpace(diagnostics))
	}
	content, err := os.ReadFile(output)
	if bytes.HasPrefix(content, []byte("!<arch>")) {
		return nil, errors.New("it is not a main package")
	}
	return content, err
}

func shortHash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:6])
}
