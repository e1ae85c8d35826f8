package ledger

import (
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/siding-dlq/siding/shared/settings"
)

type item = map[string]types.AttributeValue

func keyItem(key Key) item {
	return item{
		settings.LedgerPartitionKey: &types.AttributeValueMemberS{Value: key.Partition},
		settings.LedgerSortKey:      &types.AttributeValueMemberS{Value: key.Sort},
	}
}

func rowItem(row Row) item {
	it := keyItem(row.Key)
	it[dataAttribute] = &types.AttributeValueMemberS{Value: row.Data}
	if !row.Expires.IsZero() {
		it[settings.LedgerTTL] = number(row.Expires.Unix())
	}
	if row.Serial != 0 {
		it[serialAttribute] = number(row.Serial)
	}
	return it
}

func rowOf(it item) Row {
	text := func(name string) string {
		if s, ok := it[name].(*types.AttributeValueMemberS); ok {
			return s.Value
		}
		return ""
	}
	integer := func(name string) (n int64) {
		if attribute, ok := it[name].(*types.AttributeValueMemberN); ok {
			n, _ = strconv.ParseInt(attribute.Value, 10, 64) // Siding writes only integers
		}
		return n
	}
	row := Row{Key: Key{text(settings.LedgerPartitionKey), text(settings.LedgerSortKey)}, Data: text(dataAttribute), Serial: integer(serialAttribute)}
	if seconds := integer(settings.LedgerTTL); seconds != 0 {
		row.Expires = time.Unix(seconds, 0).UTC()
	}
	return row
}

func number(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}
