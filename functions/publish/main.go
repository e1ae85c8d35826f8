// Command publish takes messages over HTTP. docs/guides/publishing.md has the API.
package main

import "github.com/siding-dlq/siding/shared/entry/publish"

func main() { publish.Start() }
