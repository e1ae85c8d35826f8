// Package siding holds Siding's own source, so that the CLI can start a project
// and run the demo with no checkout. A consumer imports
// [github.com/siding-dlq/siding/shared/consumer], and not this.
package siding

import "embed"

// Source is the module's code and docs, as they were when this program was built. It leaves out
// tests, testdata and the harnesses in shared/internal/test, except testtool, which package e2e imports.
//
// A pattern cannot exclude files, so each folder has several that together match ordinary Go file
// names and never *_test.go. Every pattern must match a file. If a file is missed, the test names it.
//
//go:embed source.go go.mod go.sum LICENSE README.md CHANGELOG.md docs events
//go:embed infra/stages infra/sidingcdk/*.sql infra/sidingcdk/queries all:shared/internal/operator/scaffold/template
//go:embed shared/internal/operator/console/assets shared/internal/operator/console/pages
//go:embed functions/*/*[^t].go functions/*/*[^_]????.go functions/*/????.go functions/*/*.proto
//go:embed infra/*/*[^t].go infra/*/*[^s]t.go infra/*/*[^_]????.go infra/*/????.go
//go:embed scripts/siding/*[^t].go scripts/siding/????.go
//go:embed shared/*/*[^t].go shared/*/*[^s]t.go shared/*/*[^_]????.go shared/*/????.go
//go:embed shared/*/*/*[^t].go shared/*/*/*[^s]t.go shared/*/*/*[^_]????.go shared/*/*/????.go
//go:embed shared/internal/[^t]*/*/*[^t].go shared/internal/[^t]*/*/*[^s]t.go shared/internal/[^t]*/*/*[^_]????.go shared/internal/[^t]*/*/????.go
//go:embed shared/internal/[^t]*/*/*/*[^t].go shared/internal/[^t]*/*/*/*[^s]t.go shared/internal/[^t]*/*/*/*[^_]????.go
//go:embed shared/internal/test/testtool/*[^t].go shared/internal/test/testtool/*[^_]????.go
var Source embed.FS
