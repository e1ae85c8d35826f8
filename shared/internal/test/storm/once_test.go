//go:build !race

package storm_test

import (
	"flag"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/test/storm"
)

var everySource = flag.Bool("every-source", false, "run the test of lost answers on every source")

// A provider charges each payment, and for a minute then answers 504.
func TestLostAnswersMakeFewUnknownLetters(t *testing.T) {
	const from, to, sending = 2 * time.Second, 62 * time.Second, 65 * time.Second
	lost := consumer.CheckResponse(&http.Response{StatusCode: http.StatusGatewayTimeout})
	for _, source := range sources {
		for _, work := range []time.Duration{10 * time.Millisecond, 300 * time.Millisecond} {
			if !*everySource && source.name != "fifo" {
				continue
			}
			t.Run(fmt.Sprint(source.name, "/", work), func(t *testing.T) {
				t.Parallel()
				s := storm.Scenario{Settings: source.settings, Scale: 1, Messages: 100 * int(sending.Seconds()), Keys: 500, Sending: sending, Work: work, UnderOnce: true}
				s.Fail = func(n int, at time.Duration) error { return map[bool]error{true: lost}[between(from, to)(n, at)] }
				r := run(t, s)
				firstAnswer, underWay := to, 0
				for _, trace := range r.Traces {
					if trace.IsLetter {
						firstAnswer = min(firstAnswer, trace.Began+work)
					}
				}
				for _, trace := range r.Traces {
					if trace.IsLetter && trace.Began <= firstAnswer {
						underWay++
					}
				}
				t.Logf("%d letters, of which %d were under way at the first 504; ended at %s", r.Letters, underWay, r.End())
				assert.Positive(t, underWay)
				assert.LessOrEqual(t, r.Letters-underWay, 20)
				assert.Equal(t, r.Messages, r.Runs, "each is charged once")
				assert.Less(t, r.End(), to+2*time.Minute)
			})
		}
	}
}
