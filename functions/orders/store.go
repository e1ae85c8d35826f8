package main

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// status goes from unpaid to paid, or through cancelling to cancelled.
type status string

const (
	unpaid     status = "unpaid"
	paid       status = "paid"
	cancelling status = "cancelling"
	cancelled  status = "cancelled"
)

type order struct {
	ID, SKU string
	Status  status
}

var errNoOrder = errors.New("no such order")

type store interface {
	// create stores a new order. It does not change an order that already exists.
	create(ctx context.Context, o order) error
	get(ctx context.Context, id string) (order, error)
	// move changes an order's status to `to` if it is now `from`, and reports whether it did.
	move(ctx context.Context, id string, from, to status) (bool, error)
}

// table is a store in the consumer's own DynamoDB table.
type table struct {
	api  *dynamodb.Client
	name string
}

type item = map[string]types.AttributeValue

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func (t table) create(ctx context.Context, o order) error {
	_, err := t.api.PutItem(ctx, &dynamodb.PutItemInput{
		TableName:           &t.name,
		Item:                item{"order_id": text(o.ID), "sku": text(o.SKU), "order_status": text(string(o.Status))},
		ConditionExpression: new("attribute_not_exists(order_id)"),
	})
	_, err = written(err)
	return err
}

func (t table) get(ctx context.Context, id string) (order, error) {
	out, err := t.api.GetItem(ctx, &dynamodb.GetItemInput{TableName: &t.name, Key: item{"order_id": text(id)}, ConsistentRead: new(true)})
	if err != nil {
		return order{}, err
	}
	sku, hasSKU := out.Item["sku"].(*types.AttributeValueMemberS)
	state, hasState := out.Item["order_status"].(*types.AttributeValueMemberS)
	if !hasSKU || !hasState {
		return order{}, errNoOrder
	}
	return order{ID: id, SKU: sku.Value, Status: status(state.Value)}, nil
}

func (t table) move(ctx context.Context, id string, from, to status) (bool, error) {
	_, err := t.api.UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName:                 &t.name,
		Key:                       item{"order_id": text(id)},
		UpdateExpression:          new("SET order_status = :to"),
		ConditionExpression:       new("order_status = :from"),
		ExpressionAttributeValues: item{":from": text(string(from)), ":to": text(string(to))},
	})
	return written(err)
}

// written reports whether a conditional write took place. An unmet condition is not an error.
func written(err error) (bool, error) {
	if _, unmet := errors.AsType[*types.ConditionalCheckFailedException](err); unmet {
		return false, nil
	}
	return err == nil, err
}
