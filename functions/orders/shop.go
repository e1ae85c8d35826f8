package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/publisher"
)

// event is something that happened to an order: placed, paid or payment_due.
type event struct {
	Type    string `json:"type"`
	OrderID string `json:"order_id"`
	// SKU identifies the ordered product. It is set on a "placed" event.
	SKU string `json:"sku,omitempty"`
}

const maxIDBytes = 128

// shop handles order events. It may see any event twice, and two events of one order at once, so each
// step is a conditional write.
type shop struct {
	orders    store
	warehouse warehouse
	publish   func(ctx context.Context, to string, m publisher.Message) (id string, err error)
	payWithin time.Duration
}

func (s shop) handle(ctx context.Context, m consumer.Message[event]) error {
	if id := m.Body.OrderID; id == "" || len(id) > maxIDBytes {
		return consumer.Permanent(fmt.Errorf("an event needs an order_id of up to %d bytes", maxIDBytes))
	}
	switch m.Body.Type {
	case "placed":
		return s.place(ctx, m)
	case "paid":
		return s.pay(ctx, m)
	case "payment_due":
		return s.cancelIfUnpaid(ctx, m)
	default:
		return consumer.Permanent(errors.New("an event's type must be placed, paid or payment_due"))
	}
}

// place stores the order and schedules its payment check. It schedules the check even if the order already exists, as an
// earlier run may have stopped between the two steps. A second check does no harm.
func (s shop) place(ctx context.Context, m consumer.Message[event]) error {
	id := m.Body.OrderID
	if m.Body.SKU == "" || len(m.Body.SKU) > maxIDBytes {
		return consumer.Permanent(fmt.Errorf("order %q needs a sku of up to %d bytes", id, maxIDBytes))
	}
	if err := s.orders.create(ctx, order{ID: id, SKU: m.Body.SKU, Status: unpaid}); err != nil {
		return err
	}
	check, err := json.Marshal(event{Type: "payment_due", OrderID: id})
	if err != nil {
		return err
	}
	if _, err := s.publish(ctx, "orders", publisher.Message{Body: string(check), Delay: s.payWithin}); err != nil {
		return fmt.Errorf("schedule the check of order %q: %w", id, err)
	}
	m.Logger().Info("order placed", "order_id", id)
	return nil
}

func (s shop) pay(ctx context.Context, m consumer.Message[event]) error {
	id := m.Body.OrderID
	o, moved, err := s.advance(ctx, id, unpaid, paid)
	switch {
	case err != nil:
		return err
	case moved:
		m.Logger().Info("order paid", "order_id", id)
	case o.Status != paid:
		return consumer.Permanent(fmt.Errorf("order %q was paid too late, and needs a refund", id))
	}
	return nil
}

// cancelIfUnpaid marks the order as cancelling, which blocks payment, before it releases the stock.
func (s shop) cancelIfUnpaid(ctx context.Context, m consumer.Message[event]) error {
	id := m.Body.OrderID
	o, _, err := s.advance(ctx, id, unpaid, cancelling)
	if err != nil {
		return err
	}
	if o.Status != cancelling {
		m.Logger().Info("order left alone", "order_id", id, "status", o.Status)
		return nil
	}
	switch err := s.warehouse.release(ctx, o); {
	case errors.Is(err, errWarehouseDown):
		return consumer.Unavailable(err)
	case err != nil:
		return fmt.Errorf("cancel order %q: %w", id, err)
	}
	moved, err := s.orders.move(ctx, id, cancelling, cancelled)
	if moved {
		m.Logger().Info("order cancelled", "order_id", id)
	}
	return err
}

// advance changes an order's status to `to`, if it is now `from`. It returns the order's current state.
func (s shop) advance(ctx context.Context, id string, from, to status) (o order, moved bool, err error) {
	if moved, err = s.orders.move(ctx, id, from, to); err != nil {
		return order{}, false, err
	}
	o, err = s.orders.get(ctx, id)
	// A standard queue does not keep messages in order, so a payment can arrive before its order is placed.
	if errors.Is(err, errNoOrder) || (err == nil && o.Status == from) {
		return order{}, false, consumer.RetryAfter(5*time.Second, fmt.Errorf("order %q has not been placed", id))
	}
	return o, moved, err
}
