// Package e2e is the conformance suite: it holds every kind of source to the
// same guarantees, by sending messages to a running stage's drill consumers and
// judging the functions' logs and the archive.
//
// The scenarios share each consumer's queue at once, so each also has the
// others' failures and crashes for neighbours. Delivery is at least once, so
// they allow a run or a letter to repeat, and nothing else.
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

// guarantees are those of docs/reference/guarantees.md, each with the scenarios that try
// it. The sixth, Drains, is judged when they have all ended.
var guarantees = map[string]map[Scenario]func(*trial){
	// Every accepted message ends handled or archived.
	"Accounted": {Healthy: healthy, Failing: failing, Permanent: permanent, Malformed: malformed, Foreign: foreign},
	// No message is charged for a neighbour's panic, hang or crash.
	"Isolated": {Panic: panics, Hang: hang, Crash: crash},
	// No message runs until the earlier ones of its key are handled or dead-lettered.
	"Ordered": {Order: order},
	// A message gets all its attempts, and an outage spends none.
	"Fair": {Flaky: flaky, Unavailable: unavailable},
	// A message is archived byte for byte, whatever it holds.
	"Faithful": {Attributes: attributes, Large: large, Imitation: imitation},
}

// Target is a running stage. Its drill consumers need the default retry policy
// and short timeouts, as stage local has.
type Target struct {
	Stage  string
	Config aws.Config
	// Logs returns the lines that a function has written. It may add others'.
	Logs func(ctx context.Context, function string) ([]string, error)
	// Consumers defaults to drill and drill-fifo. Local adds drill-kafka.
	Consumers []string
	// Sources, by consumer, are for those that read neither SQS nor Kafka.
	Sources map[string]Source
	// Scenarios defaults to all. An emulator that differs from SQS can do fewer.
	Scenarios []Scenario
	// Lag is how far the queues' counts and the logs may trail events. Queues
	// must look empty for that long, and every wait grows with it.
	Lag time.Duration
	// CrashesLast holds back hang and crash until the rest have ended. They delay
	// a batch by the visibility timeout, and a long one upsets the others' timing.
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

// RunUnstartable checks that the target's consumers, whose functions must be
// unable to start, have their messages moved by the redrive policy and archived.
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
