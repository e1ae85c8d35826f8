package settings

import "strings"

// RowKind is a kind of row that a consumer has in the ledger. The ledger builds its keys from these kinds, and the CDK
// constructs build their IAM policies from them.
type RowKind struct {
	name   string
	access RowAccess
}

// RowAccess is what the policies for people allow on a kind of row. The read-only policy can read every kind.
type RowAccess int

// The kinds of access, which can be combined.
const (
	// OverviewReads is for the rows that `siding status` and `siding groups` read. They must hold no retry history.
	OverviewReads RowAccess = 1 << iota
	// OperatorWrites is for the rows that the CLI writes in any stage.
	OperatorWrites
	// EraseDeletes is for the rows that `siding erase` deletes. It can edit every kind.
	EraseDeletes

	noAccess RowAccess = 0
)

// The kinds of row. Their names are part of the stored format. A name ends in "#" if the partition key goes on after it.
var (
	StatusRows    = newRowKind("status", OverviewReads|OperatorWrites|EraseDeletes)
	OutcomeRows   = newRowKind("outcomes", OverviewReads|EraseDeletes)
	ActionLogRows = newRowKind("pauses", OverviewReads|OperatorWrites)
	BrakeRows     = newRowKind("brake", OverviewReads|OperatorWrites)
	BlockRows     = newRowKind("blocks", OverviewReads)
	MarkerRows    = newRowKind("markers", OverviewReads)
	KeyLockRows   = newRowKind("holds#", OverviewReads)
	TallyRows     = newRowKind("tally#", OverviewReads)
	RateRows      = newRowKind("rate#", OverviewReads)
	OnceRows      = newRowKind("once#", OperatorWrites)
	IndexRows     = newRowKind("places", EraseDeletes)
	DeliveryRows  = newRowKind("delivery#", EraseDeletes)
	SentRows      = newRowKind("sent", EraseDeletes)
	ReturnRows    = newRowKind("returns", noAccess)
	HeldRows      = newRowKind("held#", noAccess)
	EqualRows     = newRowKind("equal#", noAccess)
	OncePauseRows = newRowKind("unknowns#", noAccess)
	// ChangeRows have partition keys that end like those of StatusRows, and so get the same access.
	ChangeRows = newRowKind("changes#", noAccess)
)

var rowKinds []RowKind

func newRowKind(name string, access RowAccess) RowKind {
	kind := RowKind{name, access}
	rowKinds = append(rowKinds, kind)
	return kind
}

// String returns the kind as it appears in a partition key.
func (k RowKind) String() string { return k.name }

// Pattern returns an IAM pattern for the partition keys of a consumer's rows. The consumer "*" means every consumer, and also
// covers the shard number of a sharded kind.
func (k RowKind) Pattern(consumer string) string {
	if strings.HasSuffix(k.name, "#") {
		return LedgerPrefixOf(consumer) + k.name + "*"
	}
	return LedgerPrefixOf(consumer) + k.name
}

// Patterns returns the IAM patterns for every consumer's rows of the kinds that allow a.
func (a RowAccess) Patterns() (patterns []string) {
	for _, k := range rowKinds {
		if k.access&a != 0 {
			patterns = append(patterns, k.Pattern("*"))
		}
	}
	return patterns
}
