// Command siding runs a stage on this machine and operates any deployed stage.
// docs/reference/cli.md is its manual.
package main

import "github.com/siding-dlq/siding/shared/entry/cli"

func main() { cli.Main() }
