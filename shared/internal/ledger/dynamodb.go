package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/settings"
)

// DynamoDB is a Table in DynamoDB.
type DynamoDB struct {
	API  *dynamodb.Client
	Name string
}

const (
	dataAttribute   = "data"
	serialAttribute = "serial"
	maxGetKeys      = 100
	maxPutRows      = 25
	parallelCalls   = 16
)

// Get implements Table.
func (d DynamoDB) Get(ctx context.Context, keys []Key) (map[Key]Row, error) {
	var mu sync.Mutex
	rows := make(map[Key]Row, len(keys))
	err := inChunks(keys, maxGetKeys, func(chunk []Key) error {
		wanted := types.KeysAndAttributes{ConsistentRead: aws.Bool(true)}
		for _, key := range chunk {
			wanted.Keys = append(wanted.Keys, keyItem(key))
		}
		return untilProcessed(ctx, func() (bool, error) {
			out, err := d.API.BatchGetItem(ctx, &dynamodb.BatchGetItemInput{RequestItems: map[string]types.KeysAndAttributes{d.Name: wanted}})
			if err != nil {
				return false, err
			}
			noteClock(out.ResultMetadata)
			mu.Lock()
			defer mu.Unlock()
			for _, it := range out.Responses[d.Name] {
				row := rowOf(it)
				rows[row.Key] = row
			}
			wanted.Keys = out.UnprocessedKeys[d.Name].Keys
			return len(wanted.Keys) == 0, nil
		})
	})
	if err != nil {
		return nil, wrap("read", err)
	}
	return rows, nil
}

// Put implements Table.
func (d DynamoDB) Put(ctx context.Context, rows []Row) error {
	err := inChunks(rows, maxPutRows, func(chunk []Row) error {
		var writes []types.WriteRequest
		for _, row := range chunk {
			writes = append(writes, types.WriteRequest{PutRequest: &types.PutRequest{Item: rowItem(row)}})
		}
		return untilProcessed(ctx, func() (bool, error) {
			out, err := d.API.BatchWriteItem(ctx, &dynamodb.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{d.Name: writes}})
			if err != nil {
				return false, err
			}
			writes = out.UnprocessedItems[d.Name]
			return len(writes) == 0, nil
		})
	})
	return wrap("write", err)
}

// List implements Table.
func (d DynamoDB) List(ctx context.Context, partition string, limit int) (rows []Row, _ error) {
	for row, err := range d.query(ctx, partition, "", cmp.Or(limit, pageRows)) {
		if err != nil {
			return nil, err
		}
		if rows = append(rows, row); len(rows) == limit {
			break
		}
	}
	return rows, nil
}

const (
	// pageRows is about DynamoDB's own page of 1 MB, which not every emulator enforces.
	pageRows = 5000
	// shardPageRows is smaller, because a page of every shard is in memory at once.
	shardPageRows = 500
)

// pages yields all of a partition's rows, for readShards.
func (d DynamoDB) pages(ctx context.Context, partition string) rowSeq {
	if isUnsharded(Key{Partition: partition}) {
		return d.query(ctx, partition, "", pageRows)
	}
	return d.query(ctx, partition, "", shardPageRows)
}

// query yields a partition's rows in order, starting at the given sort key. If that key is empty, it yields every row.
func (d DynamoDB) query(ctx context.Context, partition, from string, pageSize int) rowSeq {
	condition, values := settings.LedgerPartitionKey+" = :partition", item{":partition": &types.AttributeValueMemberS{Value: partition}}
	if from != "" {
		condition += " AND " + settings.LedgerSortKey + " >= :sort"
		values[":sort"] = &types.AttributeValueMemberS{Value: from}
	}
	in := &dynamodb.QueryInput{
		TableName: &d.Name, ConsistentRead: aws.Bool(true), Limit: aws.Int32(int32(pageSize)),
		KeyConditionExpression: &condition, ExpressionAttributeValues: values,
	}
	return func(yield func(Row, error) bool) {
		for in := *in; ; {
			page, err := d.API.Query(ctx, &in)
			if err != nil {
				yield(Row{}, wrap("read", err))
				return
			}
			noteClock(page.ResultMetadata)
			for _, it := range page.Items {
				if !yield(rowOf(it), nil) {
					return
				}
			}
			if in.ExclusiveStartKey = page.LastEvaluatedKey; len(page.LastEvaluatedKey) == 0 {
				return
			}
		}
	}
}

// wrap adds the failed operation to err, and returns nil for nil.
func wrap(operation string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s the ledger: %w", operation, err)
}

// Advance implements Table.
func (d DynamoDB) Advance(ctx context.Context, row Row) error {
	it := rowItem(row)
	_, err := d.API.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: &d.Name,
		Item:      it,
		// The last clause lets the SDK retry a write that succeeded but whose response was lost.
		ConditionExpression:                 aws.String("attribute_not_exists(#serial) OR #serial < :serial OR (#serial = :serial AND #data = :data)"),
		ExpressionAttributeNames:            map[string]string{"#serial": serialAttribute, "#data": dataAttribute},
		ExpressionAttributeValues:           item{":serial": number(row.Serial), ":data": it[dataAttribute]},
		ReturnValuesOnConditionCheckFailure: types.ReturnValuesOnConditionCheckFailureAllOld,
	})
	if failed, ok := errors.AsType[*types.ConditionalCheckFailedException](err); ok && failed.Item != nil {
		return &ConflictError{rowOf(failed.Item)}
	}
	if conditionFailed(err) {
		return ErrConflict
	}
	return wrap("write", err)
}

// Release implements Table.
func (d DynamoDB) Release(ctx context.Context, key Key, serial int64) error {
	_, err := d.API.DeleteItem(ctx, &dynamodb.DeleteItemInput{
		TableName:                 &d.Name,
		Key:                       keyItem(key),
		ConditionExpression:       aws.String("#serial = :serial"),
		ExpressionAttributeNames:  map[string]string{"#serial": serialAttribute},
		ExpressionAttributeValues: item{":serial": number(serial)},
	})
	if err != nil && !conditionFailed(err) {
		return wrap("write", err)
	}
	return nil
}

func conditionFailed(err error) bool {
	_, failed := errors.AsType[*types.ConditionalCheckFailedException](err)
	return failed
}

func inChunks[E any](all []E, size int, call func([]E) error) error {
	var calls errgroup.Group
	calls.SetLimit(parallelCalls)
	for chunk := range slices.Chunk(all, size) {
		calls.Go(func() error { return call(chunk) })
	}
	return calls.Wait()
}

// untilProcessed repeats a batch call that DynamoDB answered only in part,
// which the SDK does not count as a failure and so does not retry.
func untilProcessed(ctx context.Context, call func() (done bool, err error)) error {
	for pause := 25 * time.Millisecond; pause < 2*time.Second; pause *= 2 {
		if done, err := call(); done || err != nil {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return errors.New("DynamoDB keeps leaving items unprocessed")
}
