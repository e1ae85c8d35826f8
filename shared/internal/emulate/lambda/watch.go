package lambda

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"
)

// settleTime is how long the inputs must stay unchanged before a build starts. A burst of
// saves, or an editor's rename and write, then causes only one build.
const settleTime = 100 * time.Millisecond

// watcher tracks the packages whose inputs have changed since their last build. It watches
// folders, not files, because many editors save by replacing the file.
type watcher struct {
	builder *Builder
	notify  *fsnotify.Watcher
	files   []string
	inputs  map[string]Inputs
	stale   map[string]bool
}

// Watch calls changed for a main package whenever one of its inputs is saved, and for one of the
// files, which have absolute paths, whenever that is saved. It returns when ctx ends. At the start it
// calls changed for them all, because a file may have been saved since the first build. The calls come
// one at a time, in the order of the arguments.
func (b *Builder) Watch(ctx context.Context, packages, files []string, changed func(name string)) error {
	notify, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("watch files: %w", err)
	}
	defer func() { _ = notify.Close() }()
	w, names := &watcher{b, notify, files, map[string]Inputs{}, map[string]bool{}}, slices.Concat(packages, files)
	for _, name := range names {
		w.stale[name] = true
	}
	settled := time.NewTimer(settleTime)
	defer settled.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case event := <-notify.Events:
			if event.Op != fsnotify.Chmod && w.markStale(func(in Inputs) bool { return in.Includes(event.Name) }) {
				settled.Reset(settleTime)
			}
		case <-notify.Errors: // events were lost, so anything may have changed
			w.markStale(func(Inputs) bool { return true })
			settled.Reset(settleTime)
		case <-settled.C:
			i := slices.IndexFunc(names, func(name string) bool { return w.stale[name] })
			if i < 0 {
				continue
			}
			delete(w.stale, names[i])
			if err := w.follow(ctx, names[i]); ctx.Err() != nil {
				return nil
			} else if err != nil {
				return err
			}
			changed(names[i])
			settled.Reset(settleTime) // read the events that arrived during this build before starting the next
		}
	}
}

// markStale marks the packages whose inputs are affected, and reports whether there are any.
func (w *watcher) markStale(affected func(Inputs) bool) (found bool) {
	for pkg, in := range w.inputs {
		if affected(in) {
			w.stale[pkg], found = true, true
		}
	}
	return found
}

// inputsOf lists a package's inputs. A watched file is its own only input.
func (w *watcher) inputsOf(ctx context.Context, name string) (Inputs, error) {
	if slices.Contains(w.files, name) {
		return Inputs{files: map[string]bool{name: true}, folders: map[string]bool{filepath.Dir(name): true}}, nil
	}
	return w.builder.Inputs(ctx, name)
}

// follow watches the package's current inputs. After it adds a folder, it lists the inputs
// again. A file may have been saved in that folder after the listing but before the watch began.
func (w *watcher) follow(ctx context.Context, pkg string) error {
	for again := true; again; {
		in, err := w.inputsOf(ctx, pkg)
		if previous, known := w.inputs[pkg]; err != nil && known {
			in = previous // go.mod is broken or the package is gone, which the build will report
		} else if err != nil {
			return err
		}
		w.inputs[pkg] = in
		watched := w.notify.WatchList()
		for _, folder := range in.Folders() {
			if info, err := os.Stat(folder); err != nil || !info.IsDir() || slices.Contains(watched, folder) {
				continue
			}
			if err := w.notify.Add(folder); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("watch %s: %w", folder, err)
			}
		}
		again = len(w.notify.WatchList()) > len(watched)
	}
	return nil
}
