package ledger

import (
	"context"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// RateRow is the time that a consumer's processes have leased from one of its rate rows.
type RateRow struct {
	// Since is when the leases began to follow each other without a gap, and Until is the end of the last.
	Since, Until time.Time
}

// storedRate is a rate row's document. The row's Serial is RateRow.Until, in Unix microseconds.
type storedRate struct {
	versioned
	Since time.Time `json:"since"`
}

func (l Ledger) rateKey(row int) Key { return l.key("rate#"+strconv.Itoa(row), "-") }

// LeaseTime leases the first free stretch of a rate row's time that starts no sooner than earliest, and
// returns its start. The error is ErrConflict if that would be after latest.
func (l Ledger) LeaseTime(ctx context.Context, row int, length time.Duration, earliest, latest time.Time) (time.Time, error) {
	fresh, err := rowWith(l.rateKey(row), storedRate{current, earliest.UTC()}, time.Time{})
	if err != nil {
		return time.Time{}, err
	}
	fresh.Serial = earliest.UnixMicro()
	start, err := l.Table.Increase(ctx, fresh, length.Microseconds(), latest.UnixMicro())
	return time.UnixMicro(start), err
}

// RateRows reads those of the consumer's first n rate rows that exist.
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

// Increase implements Table. A serial only rises, so if the first write is refused, the second needs no
// lower bound. Neither depends on a read, so writers never have to try again because of each other.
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
