package settings

// Release is the release of Siding that this code belongs to. scripts/release sets it in the CLI,
// and `siding init` writes the CLI's into a project's copy.
var Release = "v0.3.0"
