package ledger

import (
	"context"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/siding-dlq/siding/shared/settings"
)

// RateRow is the time that a consumer's processes have leased from one of its rate rows.
type RateRow struct {
	// Since is the start of the current unbroken series of leases, and Until is the end of the last lease.
	Since, Until time.Time
}

// storedRate is a rate row's document. The row's Serial is RateRow.Until, in Unix microseconds.
type storedRate struct {
	versioned
	Since time.Time `json:"since"`
}

func (l Ledger) rateKey(row int) Key { return l.key(settings.RateRows, strconv.Itoa(row), "-") }

// LeaseTime leases the first free interval of the given length from a rate row, and returns the interval's start. The start is
// no sooner than earliest. If it would be after latest, the error is ErrConflict.
func (l Ledger) LeaseTime(ctx context.Context, row int, length time.Duration, earliest, latest time.Time) (time.Time, error) {
	fresh, err := rowWith(l.rateKey(row), storedRate{current, earliest.UTC()}, time.Time{})
	if err != nil {
		return time.Time{}, err
	}
	fresh.Serial = earliest.UnixMicro()
	start, err := l.Table.Increase(ctx, fresh, length.Microseconds(), latest.UnixMicro())
	return time.UnixMicro(start), err
}

// RateRows reads the consumer's first n rate rows, and leaves out any that do not exist.
func (l Ledger) RateRows(ctx context.Context, n int) (rows []RateRow, err error) {
	keys := make([]Key, n)
	for i := range keys {
		keys[i] = l.rateKey(i)
	}
	err = decodeEach(l.get(ctx, keys), func(row Row, stored storedRate) {
		rows = append(rows, RateRow{stored.Since, time.UnixMicro(row.Serial)})
	})
	return rows, err
}

// Increase implements Table. It first tries to replace a row that is missing or below the floor. If that is refused, it adds to
// the stored serial, which stays at or above the floor because serials only rise. Neither write depends on a read, so
// concurrent writers never have to retry.
func (d DynamoDB) Increase(ctx context.Context, row Row, by, limit int64) (int64, error) {
	names, floor := map[string]string{"#serial": serialAttribute}, row.Serial
	row.Serial += by
	_, err := d.API.PutItem(ctx, &dynamodb.PutItemInput{
		TableName:                 &d.Name,
		Item:                      rowItem(row),
		ConditionExpression:       aws.String("attribute_not_exists(#serial) OR #serial < :floor"),
		ExpressionAttributeNames:  names,
		ExpressionAttributeValues: item{":floor": number(floor)},
	})
	if !conditionFailed(err) {
		return floor, wrap("write", err)
	}
	out, err := d.API.UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName:                 &d.Name,
		Key:                       keyItem(row.Key),
		UpdateExpression:          aws.String("ADD #serial :by"),
		ConditionExpression:       aws.String("#serial <= :limit"),
		ExpressionAttributeNames:  names,
		ExpressionAttributeValues: item{":by": number(by), ":limit": number(limit)},
		ReturnValues:              types.ReturnValueAllNew,
	})
	if conditionFailed(err) {
		return 0, ErrConflict
	}
	if err != nil {
		return 0, wrap("write", err)
	}
	return rowOf(out.Attributes).Serial - by, nil
}
