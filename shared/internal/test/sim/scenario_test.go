package sim

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// Source is a kind of source, with the settings that change how it is read.
type Source struct {
	Name     string
	Settings string
	Ordered  bool
}

const kafka = "kafka: {topic: sim, brokers: [localhost:9092], auth: none, start: earliest, partitions: 2"

// Sources lists the sources to simulate. Consecutive seeds use each in turn.
var Sources = []Source{
	{"sqs", "", false},
	{"fifo", "sqs: {fifo: true}", true},
	{"kafka", kafka + "}", true},
	{"kafka-provisioned", kafka + ", provisioned: true}", true},
	{"kafka-unordered", kafka + ", provisioned: true, ordered: false}", false},
	{"rabbitmq", "rabbitmq: {queue: sim, broker: 'arn:aws:mq:us-east-1:111122223333:broker:sim:b-1', " +
		"secret: 'arn:aws:secretsmanager:us-east-1:111122223333:secret:sim-AbCdEf'}", false},
}

// The consumer under test, and the dead-letter handler that some stages give it.
const (
	consumerName = "c"
	handlerName  = "notify"
)

const (
	handlerTimeout = 2 * time.Second
	longBackoff    = time.Hour
	// sendingTime is how long messages keep arriving.
	sendingTime = 40 * time.Second
)

// Scenario is all that a seed decides.
type Scenario struct {
	Seed      uint64
	Source    Source
	StageFile string
	// Unsupervised is set if the consumer runs as one process, as when a worker cannot be started.
	Unsupervised bool
	// Anonymous is set if RabbitMQ messages have no id.
	Anonymous bool
	// SlowRetries is set if each backoff is longBackoff.
	SlowRetries bool
	// Once is set if the handler runs under consumer.Once, and Strict if the stage has strict_order.
	Once, Strict bool
	Scripts      []*Script
	Faults       Faults
	Incident     Incident
	// Replays are when operators start one, before the last that finishes the job.
	Replays []time.Duration
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) upTo(limit time.Duration) time.Duration { return time.Duration(d.Int64N(int64(limit))) }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// ScenarioOf returns the scenario of a seed.
func ScenarioOf(seed uint64) Scenario {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	s := Scenario{Seed: seed, Source: Sources[seed%uint64(len(Sources))], Anonymous: d.oneIn(2)}
	s.Anonymous = s.Anonymous && s.Source.Name == "rabbitmq"
	if seed%incidentEvery == 3 {
		return d.incidentScenario(s)
	}

	s.Unsupervised = d.oneIn(8)
	attempts := 1 + d.IntN(4)
	retry := fmt.Sprint("attempts: ", attempts)
	if attempts > 1 {
		backoff := pick(d, "initial: 1s", "initial: 1s", "fixed: 7s", "fixed: "+longBackoff.String())
		retry += ", backoff: {" + backoff + "}"
		s.SlowRetries = strings.HasSuffix(backoff, longBackoff.String())
	}
	s.Faults = d.faults()
	if s.Faults.BrokenDeploy.To > 0 {
		retry += ", max_outage: 10m" // for a small budget of receives
	}
	switch {
	case d.oneIn(8):
		retry += ", on_exhausted: discard"
	case d.oneIn(6) && !s.Source.Ordered && !s.SlowRetries:
		retry += ", on_exhausted: requeue, max_age: 1m"
	}
	lines := []string{
		s.Source.Settings, "retry: {" + retry + "}",
		"timeout: " + handlerTimeout.String(), "function_timeout: " + pick(d, "6s", "20s"),
		fmt.Sprint("batch_size: ", pick(d, 1, 4, 10, 10)),
	}
	if d.oneIn(2) && !strings.HasSuffix(lines[len(lines)-1], " 1") {
		lines = append(lines, fmt.Sprint("concurrency: ", pick(d, 1, 3)))
	}
	delays := !s.Source.Ordered && d.oneIn(3)
	if delays {
		lines = append(lines, "long_delays: true")
	}
	priorities := s.Source.Name == "sqs" && d.oneIn(4)
	if priorities {
		lines = append(lines, "priorities: {urgent: 2, normal: 2}")
	}
	// Five shares no factor with the number of sources.
	s.Once, s.Strict = seed%5 == 0, s.Source.Ordered && (seed%5 >= 3 || seed%10 == 0)
	if s.Strict {
		lines = append(lines, "strict_order: true")
	}
	other := ""
	if d.oneIn(4) {
		lines, other = append(lines, "on_dead_letter: ["+handlerName+"]"), "  "+handlerName+": {handler: ./sim}\n"
	}
	s.StageFile = "consumers:\n" + other + "  " + consumerName + ":\n    handler: ./sim\n    " + strings.Join(lines, "\n    ") + "\n"

	// Each delivery of a big message is slow to simulate, and a broken deploy makes hundreds.
	s.Scripts = d.traffic(traits{s.Source, attempts, delays, priorities, s.Faults.BrokenDeploy.To == 0})
	for range d.IntN(3) {
		s.Replays = append(s.Replays, time.Minute+d.upTo(time.Minute))
	}
	for i, script := range s.Scripts {
		if s.Once {
			script.OnceKey = fmt.Sprint("payment-", d.IntN(1+i))
		}
		script.Unwanted = s.Strict && d.oneIn(3)
	}
	return s
}
