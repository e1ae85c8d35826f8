package settings

// The ledger partitions of `siding erase`. No consumer's partition starts with "#".
const (
	// LedgerErasures records who erased how many letters, and when.
	LedgerErasures = "#erasures"
	// LedgerErasing lists the messages of the erasures that have not finished.
	LedgerErasing = "#erasing"
)
