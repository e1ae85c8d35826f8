package summary

// Key returns the key of a consumer's summary, for a caller that deletes its old versions.
func Key(consumer string) string { return keyOf(consumer) }
