package settings

// Release is the release of Siding that this code belongs to. scripts/release sets it in the CLI, and `siding init` writes the
// CLI's value into a project's copy of this file.
var Release = "v0.3.0"
