package storm_test

import (
	"flag"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/internal/test/storm"
)

var (
	scale  = flag.Int("scale", 1000, "divides the rate, the keys and AWS's limits; 1 is 300 messages a second")
	outage = flag.Duration("outage", 5*time.Minute, "how long the outage lasts")
)

// TestALongOutage is a benchmark in simulated time when it is run with -outage 1h, a smaller
// -scale and -v. It is a test because testing/synctest takes no benchmark.
func TestALongOutage(t *testing.T) {
	const rate, calm = 300, time.Minute
	for _, source := range sources {
		t.Run(source.name, func(t *testing.T) {
			sending := calm + *outage + calm
			r := run(t, storm.Scenario{
				Settings: source.settings, Scale: *scale, Keys: 20_000, Work: 100 * time.Millisecond,
				Messages: rate * int(sending.Seconds()), Sending: sending, FaultAt: calm, Outage: *outage,
			})
			sqs, lambda, dynamoDB := r.Bill.Dollars()
			full := float64(*scale)
			t.Logf("%d messages, %d letters, %.2f runs a message, drained %s after the recovery, at most %d of %d in flight, %d ledger throttles",
				r.Messages, r.Letters, float64(r.Runs)/float64(r.Messages), (r.End() - calm - *outage).Round(time.Second), r.PeakInFlight, r.InFlightCap, r.Throttled)
			t.Logf("requests, multiplied by the scale: $%.2f (SQS $%.2f, Lambda $%.2f, DynamoDB $%.2f)",
				(sqs+lambda+dynamoDB)*full, sqs*full, lambda*full, dynamoDB*full)
			assert.LessOrEqual(t, r.Letters, 10)
			if !r.Ordered {
				assert.Less(t, r.PeakInFlight, r.InFlightCap)
			}
		})
	}
}
