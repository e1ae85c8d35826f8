// Package testkit gives the tests in infra/ and scripts/ the internal helpers
// that they need. Only tests may import it.
package testkit

import (
	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
)

// The types, from the packages that document them.
type (
	ArchiveObject = archive.Object
	ArchiveQuery  = archive.Query
	Filter        = ops.Filter
	Outgoing      = ops.Outgoing
	ReplayOptions = replay.Options
	Stage         = ops.Stage
	Summary       = ops.Summary
	Target        = ops.Target
)

// The functions and errors, from the packages that document them.
var (
	DecodeArchive    = archive.Decode
	NewArchiveReader = archive.NewReader
	Open             = ops.Open
	ErrFailedAgain   = replay.ErrFailedAgain
	Forward          = testtool.Forward
	Require          = testtool.Require
	Root             = testtool.Root
	Serve            = testtool.Serve
	StartMoto        = testtool.StartMoto
	Together         = testtool.Together
)
