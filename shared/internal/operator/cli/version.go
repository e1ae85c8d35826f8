package cli

import (
	"cmp"
	"runtime/debug"
)

// release is set by scripts/release.
var release string

// version is the release's, or else the one that `go install` recorded.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(release, info.Main.Version)
	}
	return release
}
