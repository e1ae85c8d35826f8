package local

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	fakelambda "github.com/siding-dlq/siding/shared/internal/emulate/lambda"
	"github.com/siding-dlq/siding/shared/settings"
)

// Watch rebuilds a function whenever a file that it is built from is saved, and swaps the
// new binary in. Queues and letters stay, and invocations under way finish on the old
// binary. A build error goes to Progress, and the old binary keeps running.
// If Options.StageFile is edited, Watch says on Progress that the stack needs a restart.
//
// Watch returns when ctx ends, or with an error if the files cannot be watched. Do not run
// two calls at once, and let Watch return before you call Close.
func (s *Stack) Watch(ctx context.Context) error {
	var packages []string
	r := &reloader{Stack: s, functions: map[fakelambda.Target][]string{}, broken: map[fakelambda.Target]bool{}}
	for _, f := range s.options.Plan.Functions() {
		target := s.gateway.pools[f.Name].Function().Binary.Target
		r.functions[target] = append(r.functions[target], f.Name)
		if !slices.Contains(packages, f.Package) {
			packages = append(packages, f.Package)
		}
	}
	var offers sync.WaitGroup
	defer offers.Wait()
	var files []string
	if s.stageFile.path != "" {
		files = append(files, s.stageFile.path)
	}
	return s.builder.Watch(ctx, packages, files, func(pkg string) {
		if pkg == s.stageFile.path {
			s.stageFile.reportEdit(s.progress)
			return
		}
		if r.reload(ctx, fakelambda.Target{Package: pkg, Debug: true}) {
			offers.Go(func() { s.offerDebugger(ctx) })
		}
		r.reload(ctx, fakelambda.Target{Package: pkg})
	})
}

// stageFile is the file that a stack was started from. Its path is empty if there is none.
type stageFile struct {
	path string
	// running is the text that the stack runs, and seen is the text at the latest check.
	running, seen string
}

func readStageFile(name string) (f stageFile, err error) {
	if name == "" {
		return f, nil
	}
	if f.path, err = filepath.Abs(name); err != nil {
		return f, err
	}
	text, err := os.ReadFile(f.path)
	f.running, f.seen = string(text), string(text)
	return f, err
}

// reportEdit asks for a restart, once for each edit that differs from what the stack runs.
func (f *stageFile) reportEdit(progress io.Writer) {
	text, err := os.ReadFile(f.path)
	if err != nil || string(text) == f.seen { // an editor may remove the file while it saves
		return
	}
	if f.seen = string(text); f.seen != f.running {
		_, _ = fmt.Fprintf(progress, "%s has changed. Restart to apply it; the queues and letters will be lost.\n", filepath.Base(f.path))
	}
}

// reloader rebuilds a stack's functions.
type reloader struct {
	*Stack
	// functions has the names of the functions that run each target.
	functions map[fakelambda.Target][]string
	// broken is true for a target whose latest build failed.
	broken map[fakelambda.Target]bool
}

// reload builds the target, if any function runs it, and reports whether it swapped in a new binary.
func (r *reloader) reload(ctx context.Context, target fakelambda.Target) bool {
	functions := r.functions[target]
	if len(functions) == 0 {
		return false
	}
	began, wasBroken := time.Now(), r.broken[target]
	old := r.gateway.pools[functions[0]].Function().Binary
	binary, err := r.builder.Rebuild(ctx, target)
	r.broken[target] = err != nil
	switch {
	case ctx.Err() != nil:
	case err != nil:
		_, _ = fmt.Fprintf(r.progress, "%v\nThe previous build of %s is still running.\n", err, target.Package)
	case binary != old:
		r.swap(functions, old, binary)
		_, _ = fmt.Fprintf(r.progress, "rebuilt %s in %.1fs\n", target, time.Since(began).Seconds())
		return true
	case wasBroken:
		_, _ = fmt.Fprintf(r.progress, "%s builds again, and is unchanged\n", target.Package)
	}
	return false
}

// swap gives the functions a new binary, and deletes the old one once none of them runs it.
func (r *reloader) swap(functions []string, old, binary fakelambda.Binary) {
	var waits []func()
	for _, name := range functions {
		pool := r.gateway.pools[name]
		f := pool.Function()
		f.Binary, f.Environment = binary, maps.Clone(f.Environment)
		if _, ok := f.Environment[settings.EnvBuild]; ok {
			f.Environment[settings.EnvBuild] = binary.Hash
		}
		waits = append(waits, pool.Swap(f))
	}
	go func() { // closing the pools ends the waits
		for _, wait := range waits {
			wait()
		}
		_ = old.Remove() // Close deletes whatever is left
	}()
}
