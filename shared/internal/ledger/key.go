package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/siding-dlq/siding/shared/settings"
)

// DynamoDB's limits on the two parts of a key.
const (
	maxPartitionBytes = 2048
	maxSortBytes      = 1024
)

// key returns the key of one of the consumer's rows, shortened if DynamoDB would refuse it.
func (l Ledger) key(kind settings.RowKind, name, sort string) Key {
	return Key{l.partition(kind, name), fit(sort, maxSortBytes)}
}

// fit returns text unchanged if it has at most limit bytes. Otherwise it replaces the end
// with a hash of the whole, so that different texts stay different.
func fit(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	hash := fmt.Sprintf("#%x", sha256.Sum256([]byte(text)))
	return strings.ToValidUTF8(text[:limit-len(hash)], "") + hash
}

// HashKey hashes a message's key, which may be long, binary or personal data.
func HashKey(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:16])
}
