package storm

import (
	"strings"
	"sync/atomic"

	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
)

// These are us-east-1 list prices, in dollars per million requests or units.
const (
	standardPrice, fifoPrice      = 0.40, 0.50
	invocationPrice               = 0.20
	writeUnitPrice, readUnitPrice = 0.625, 0.125
)

// Bill counts the requests of the functions and their pollers. It assumes that each SQS call
// is under 64 KB, that each row is under 1 KB, and that a query costs one unit.
type Bill struct {
	Standard, FIFO, Invocations, WriteUnits, ReadUnits atomic.Int64
	// Busy is the time that all invocations took, in nanoseconds.
	Busy atomic.Int64
}

func (b *Bill) addCall(call memstack.Call) (none fakesqs.Fault) {
	rows := int64(max(len(call.Entries), 1))
	switch {
	case call.Service == memstack.S3:
	case call.Service == memstack.SQS && strings.HasSuffix(call.Queue, ".fifo"):
		b.FIFO.Add(1)
	case call.Service == memstack.SQS:
		b.Standard.Add(1)
	case call.Action == "Get" || call.Action == "List":
		b.ReadUnits.Add(rows)
	default:
		b.WriteUnits.Add(rows)
	}
	return none
}

// Dollars returns the price of the requests to each service. Lambda's duration is not in it.
func (b *Bill) Dollars() (sqs, lambda, dynamoDB float64) {
	cost := func(n *atomic.Int64, price float64) float64 { return float64(n.Load()) * price / 1e6 }
	return cost(&b.Standard, standardPrice) + cost(&b.FIFO, fifoPrice),
		cost(&b.Invocations, invocationPrice),
		cost(&b.WriteUnits, writeUnitPrice) + cost(&b.ReadUnits, readUnitPrice)
}
