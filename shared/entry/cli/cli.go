// Package cli lets scripts/siding start the command-line tool.
package cli

import "github.com/siding-dlq/siding/shared/internal/operator/cli"

// Main runs the command in os.Args and exits.
func Main() { cli.Main() }
