package main

import (
	"context"
	"errors"
)

// warehouse reserves stock for orders. Releasing an order's stock a second time has no effect.
type warehouse interface {
	release(ctx context.Context, o order) error
}

var errWarehouseDown = errors.New("the warehouse is down")

// sandbox is a fake warehouse. Like a supplier's test mode, it picks its answer by the SKU.
type sandbox struct{}

func (sandbox) release(_ context.Context, o order) error {
	switch o.SKU {
	case "jammed":
		return errors.New("the warehouse answered 500")
	case "offline":
		return errWarehouseDown
	default:
		return nil
	}
}
