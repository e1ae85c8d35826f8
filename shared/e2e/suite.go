// Package e2e is the conformance suite. It checks that every kind of source gives the same guarantees. It sends
// messages to the drill consumers of a running stage, and then inspects the functions' logs and the archive.
//
// The scenarios run concurrently on the same queues, so each one's messages are mixed with the others' failures and
// crashes. Delivery is at least once, so a repeated run or letter is allowed. Any other difference fails the test.
package e2e

import (
	"context"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/test/testtool"
)

// Scenario names one part of the suite.
type Scenario string

// The scenarios.
const (
	Healthy     Scenario = "healthy"
	Flaky       Scenario = "flaky"
	Failing     Scenario = "failing"
	Permanent   Scenario = "permanent"
	Malformed   Scenario = "malformed"
	Panic       Scenario = "panic"
	Hang        Scenario = "hang"
	Crash       Scenario = "crash"
	Unavailable Scenario = "unavailable"
	Order       Scenario = "order"
	Attributes  Scenario = "attributes"
	Large       Scenario = "large"
	Imitation   Scenario = "imitation"
	Foreign     Scenario = "foreign"
)

// guarantees maps the guarantees in docs/reference/guarantees.md to the scenarios that test them.
// The Drains guarantee is not listed, because it is checked after all scenarios have ended.
var guarantees = map[string]map[Scenario]func(*trial){
	// Every accepted message ends handled or archived.
	"Accounted": {Healthy: healthy, Failing: failing, Permanent: permanent, Malformed: malformed, Foreign: foreign},
	// No message loses an attempt because another one panics, hangs or crashes.
	"Isolated": {Panic: panics, Hang: hang, Crash: crash},
	// No message runs until the earlier ones of its key are handled or dead-lettered.
	"Ordered": {Order: order},
	// A message gets all its attempts, and an outage spends none.
	"Fair": {Flaky: flaky, Unavailable: unavailable},
	// A message is archived byte for byte, whatever it holds.
	"Faithful": {Attributes: attributes, Large: large, Imitation: imitation},
}

// Target is a running stage. Its drill consumers need the default retry policy and short
// timeouts, as in the stage named local.
type Target struct {
	Stage  string
	Config aws.Config
	// Logs returns the lines that a function has written. It may include other functions' lines.
	Logs func(ctx context.Context, function string) ([]string, error)
	// Consumers defaults to drill and drill-fifo. Local adds drill-kafka.
	Consumers []string
	// Sources is keyed by consumer name. It needs an entry for each consumer that reads neither SQS nor Kafka.
	Sources map[string]Source
	// Scenarios lists the scenarios to run. The default is all of them. Set it if the emulator differs too much from SQS to
	// pass every scenario.
	Scenarios []Scenario
	// Lag is how far out of date the queues' counts and the logs may be. A queue counts as empty only once it has looked empty
	// for this long. A larger Lag also lengthens every timeout.
	Lag time.Duration
	// CrashesLast runs the hang and crash scenarios after the others. Those two delay a batch by
	// the visibility timeout, and a long delay would upset the other scenarios' timing.
	CrashesLast bool
}

// Run runs the suite as subtests named CONSUMER/GUARANTEE/SCENARIO, and returns
// when all have finished.
func Run(t *testing.T, target Target) {
	t.Helper()
	if target.Consumers == nil {
		target.Consumers = []string{"drill", "drill-fifo"}
	}
	chosen, unknown := map[string]func(*trial){}, slices.Clone(target.Scenarios)
	for guarantee, scenarios := range guarantees {
		for name, scenario := range scenarios {
			if target.Scenarios == nil || slices.Contains(target.Scenarios, name) {
				chosen[guarantee+"/"+string(name)] = scenario
			}
			unknown = slices.DeleteFunc(unknown, func(s Scenario) bool { return s == name })
		}
	}
	require.Empty(t, unknown, "there is no such scenario")
	run(t, target, chosen)
}

// RunUnstartable tests consumers whose functions cannot start. It checks that the redrive policy moves their
// messages to the DLQ, and that the messages are then archived. All of the target's consumers must be of this kind.
func RunUnstartable(t *testing.T, target Target) {
	t.Helper()
	require.NotEmpty(t, target.Consumers, "name the consumers that cannot start")
	run(t, target, map[string]func(*trial){"Accounted/unstartable": unstartable})
}

func run(t *testing.T, target Target, chosen map[string]func(*trial)) {
	t.Helper()
	type round = map[string]func(*testing.T)
	first, crashes, last := round{}, round{}, round{}
	for _, consumer := range target.Consumers {
		w := newWatcher(t, target, consumer)
		for name, scenario := range chosen {
			tests := first
			if target.CrashesLast && slices.Contains([]Scenario{Hang, Crash}, Scenario(path.Base(name))) {
				tests = crashes
			}
			if w.source.Ordered || !strings.HasPrefix(name, "Ordered/") {
				tests[consumer+"/"+name] = func(t *testing.T) { scenario(newTrial(t, w)) }
			}
		}
		last[consumer+"/Drains"] = func(t *testing.T) { drains(newTrial(t, w)) }
	}
	testtool.Together(t, first)
	testtool.Together(t, crashes)
	testtool.Together(t, last)
}
