// Package outside tests Siding as someone uses it who has no checkout.
package outside

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/entry/testkit"
)

const module = "github.com/siding-dlq/siding"

// shell runs programs in one folder.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func (s shell) command(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), name, args...)
	cmd.Dir = s.dir
	cmd.Env = append(cmd.Environ(), "AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test",
		"AWS_REGION=us-east-1", "AWS_ENDPOINT_URL=http://127.0.0.1:1", "AWS_MAX_ATTEMPTS=1", "CDK_DISABLE_CLI_TELEMETRY=true")
	cmd.Env = append(cmd.Env, s.env...)
	return cmd
}

func (s shell) run(name string, args ...string) string {
	s.t.Helper()
	var stderr bytes.Buffer
	cmd := s.command(name, args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	require.NoError(s.t, err, "%s\n%s\n%s", cmd, stdout, &stderr)
	return string(stdout)
}

func (s shell) write(name, text string) {
	s.t.Helper()
	require.NoError(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

func (s shell) read(name string) string {
	s.t.Helper()
	data, err := os.ReadFile(filepath.Join(s.dir, name))
	require.NoError(s.t, err)
	return string(data)
}

// fromGit installs the CLI from a repository that holds the work tree's files.
func fromGit(t *testing.T) string {
	// The dates are fixed, so that the same files give the same version in the module cache.
	repo := shell{t, t.TempDir(), []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_AUTHOR_DATE=2026-01-01T00:00:00Z", "GIT_COMMITTER_DATE=2026-01-01T00:00:00Z"}}
	repo.run("git", "init", "--initial-branch=main")
	repo.run("git", "--work-tree", testkit.Root(t), "add", "--all")
	repo.run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message=Test")

	bin := t.TempDir()
	shell{t, bin, []string{
		"GOBIN=" + bin, "GOPRIVATE=" + module, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repo.dir + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}}.run("go", "install", module+"/scripts/siding@main")
	require.NoError(t, os.RemoveAll(repo.dir))
	return filepath.Join(bin, "siding")
}

func fromArchive(t *testing.T) string {
	dist := shell{t, t.TempDir(), []string{"DIST=."}}
	dist.run(filepath.Join(testkit.Root(t), "scripts", "release"), "v0.0.1-test", runtime.GOOS+"/"+runtime.GOARCH)
	dist.run("shasum", "-a", "256", "-c", "siding_v0.0.1-test_SHA256SUMS")
	dist.run("tar", "-xzf", "siding_v0.0.1-test_"+runtime.GOOS+"_"+runtime.GOARCH+".tar.gz")
	assert.Contains(t, dist.run("./siding", "--version"), "v0.0.1-test")
	return filepath.Join(dist.dir, "siding")
}

// useWithNoProject runs the commands that someone tries first.
func useWithNoProject(t *testing.T, siding string) {
	t.Run("demo", func(t *testing.T) {
		assert.Regexp(t, `sent \d{4} = handled \d+ \+ archived \d+, lost 0`, shell{t: t, dir: t.TempDir()}.run(siding, "demo"))
	})
	t.Run("scan", func(t *testing.T) { scanAndReplay(t, siding) })
}

// startProject takes a new project as far as its template.
func startProject(t *testing.T, siding string) shell {
	cdk := testkit.Require(t, "cdk")
	home := shell{t: t, dir: t.TempDir()}
	assert.Contains(t, home.run(siding, "init", "my shop", "--module", "example.com/shop", "--consumer", "payments"), "functions/payments/main.go")
	project := shell{t: t, dir: filepath.Join(home.dir, "my shop")}
	assert.NotContains(t, project.read("go.mod"), testkit.Root(t))
	assert.Regexp(t, `ok\s+example.com/shop/functions/payments`, project.run("go", "test", "./functions/..."))
	project.run(cdk, "synth", "--quiet", "--no-notices", "-c", "stage=prod")
	assert.Contains(t, project.read("cdk.out/siding-prod.template.json"), "siding-prod-payments-dlq")
	return project
}

func TestInstalledFromGit(t *testing.T) {
	t.Parallel()
	siding := fromGit(t)
	useWithNoProject(t, siding)
	project := startProject(t, siding)

	handler := project.read("functions/payments/main.go") + "// mine\n"
	project.write("functions/payments/main.go", handler)
	said, err := project.command(siding, "init", "--consumer", "payments").CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(said), "nothing was written")

	project.write("third_party/siding/stale.go", "not Go")
	project.run(siding, "init", "--library-only")
	assert.NoFileExists(t, filepath.Join(project.dir, "third_party/siding/stale.go"))
	assert.Equal(t, handler, project.read("functions/payments/main.go"))

	for release := range releases {
		t.Run("upgrades a project of "+release, func(t *testing.T) { upgrade(t, siding, release) })
	}
	t.Run("the project's copy of the CLI can run init", func(t *testing.T) {
		parent, second := shell{t: t, dir: project.dir}, shell{t: t, dir: t.TempDir()}
		// Not `go tool`, which would compile every dependency again instead of sharing the build cache.
		parent.run("go", "run", module+"/scripts/siding", "init", second.dir, "--module", "example.com/second")
		assert.Equal(t, parent.read(".gitignore"), second.read(".gitignore"))
		second.run("diff", "-r", "third_party", filepath.Join(parent.dir, "third_party"))
	})
}

func TestInstalledFromAnArchive(t *testing.T) {
	t.Parallel()
	siding := fromArchive(t)
	useWithNoProject(t, siding)
	project := startProject(t, siding)

	stack := project.command(siding, "local", "--listen", "127.0.0.1:0")
	var logs bytes.Buffer
	stack.Stderr = &logs
	stdout, err := stack.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, stack.Start())
	defer func() {
		_ = stack.Process.Signal(syscall.SIGTERM) // it may have ended already, which Wait reports
		assert.NoError(t, stack.Wait(), "%s", &logs)
	}()
	ready, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	project.env = []string{"AWS_ENDPOINT_URL=" + strings.TrimSpace(strings.TrimPrefix(ready, "ready"))}

	project.write("bad.json", "{}")
	project.run(siding, "send", "payments", "bad.json")
	require.Eventually(t, func() bool {
		listed, _ := project.command(siding, "ls").Output()
		return bytes.Contains(listed, []byte("the order has no id"))
	}, 2*time.Minute, 500*time.Millisecond)
}

func TestTheLibraryAloneDownloadsNoCDK(t *testing.T) {
	t.Parallel()
	root := shell{t: t, dir: testkit.Root(t)}
	user := shell{t: t, dir: t.TempDir()}
	user.write("go.sum", root.read("go.sum"))
	user.write("main.go", "package main\n\nimport (\n_ \""+module+"/shared/consumer\"\n_ \""+module+"/shared/consumertest\"\n_ \""+module+"/shared/publisher\"\n)\n")
	user.run("go", "mod", "init", "example.com/user")
	user.run("go", "mod", "edit", "-require="+module+"@v0.0.0", "-replace="+module+"="+root.dir)
	user.run("go", "mod", "tidy")

	// go.sum has a line for each module that was downloaded.
	sums := user.read("go.sum")
	require.Contains(t, sums, "aws-lambda-go")
	assert.Empty(t, regexp.MustCompile(`.*(cdk|jsii|constructs).*`).FindAllString(sums, -1))
}
