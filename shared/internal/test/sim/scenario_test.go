package sim

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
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
	{"kinesis", "kinesis: {shards: 2}", true},
	{"kinesis-unordered", "kinesis: {shards: 2, ordered: false}", false},
	{"dynamodb", "dynamodb: {stream: 'arn:aws:dynamodb:us-east-1:111122223333:table/sim/stream/2026-12-01T00:00:00.000'}", true},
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
	Seed   uint64
	Source Source
	Traits []Trait
	// Settings are lines of the consumer in the stage file, and Retry has entries of its retry policy.
	Settings, Retry     []string
	Attempts, BatchSize int
	Backoff             string
	// TTL is the consumer's, or zero.
	TTL time.Duration
	// Rate is the consumer's runs a second, or zero.
	Rate    int
	Keys    int
	Scripts []*Script
	Faults  Faults
	Outage  Outage
	// Replays are when operators start one, before the last that finishes the job.
	Replays []time.Duration
}

// has reports whether the scenario drew a trait, or has the source of that name.
func (s *Scenario) has(t Trait) bool {
	return slices.Contains(s.Traits, t) || string(t) == s.Source.Name
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) upTo(limit time.Duration) time.Duration { return time.Duration(d.Int64N(int64(limit))) }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// diceOf returns a seed's random source for one purpose.
func diceOf(seed uint64, purpose string) dice {
	h := fnv.New64a()
	_, _ = h.Write([]byte(purpose))
	// PCG's first numbers are alike for seeds that are alike, so the seed is mixed first.
	return dice{rand.New(rand.NewPCG(rand.NewPCG(seed, seed).Uint64(), h.Sum64()))}
}

// draw returns a scenario that has only its source and traits.
func draw(seed uint64) *Scenario {
	s := &Scenario{Seed: seed, Source: Sources[seed%uint64(len(Sources))]}
	calm := diceOf(seed, "calm").oneIn(3)
	for i, r := range traits {
		if calm && i >= len(traits)-len(disruptions) {
			r.percent /= 4
		}
		fits := (r.on == nil || r.on(s.Source)) && (r.needs == "" || s.has(r.needs)) && !slices.ContainsFunc(r.excludes, s.has)
		if fits && diceOf(seed, string(r.Trait)).IntN(100) < r.percent {
			s.Traits = append(s.Traits, r.Trait)
		}
	}
	return s
}

// ScenarioOf returns the scenario of a seed.
func ScenarioOf(seed uint64) *Scenario {
	s, d := draw(seed), diceOf(seed, "scenario")
	s.Attempts, s.Backoff, s.BatchSize = pick(d, 1, 2, 3, 3, 4), pick(d, "initial: 1s", "initial: 1s", "fixed: 7s"), pick(d, 1, 4, 10, 10)
	s.Settings = []string{s.Source.Settings, "timeout: " + handlerTimeout.String(), "function_timeout: " + pick(d, "6s", "20s")}
	if d.oneIn(2) && s.BatchSize > 1 {
		s.Settings = append(s.Settings, fmt.Sprint("concurrency: ", pick(d, 1, 3)))
	}
	s.Faults = d.faults()
	burstyTraffic(s, d)
	for _, r := range traits {
		if s.has(r.Trait) && r.setting != "" {
			s.Settings = append(s.Settings, r.setting)
		}
		if s.has(r.Trait) && r.set != nil {
			r.set(s, diceOf(seed, "set "+string(r.Trait)))
		}
	}
	for _, script := range s.Scripts {
		script.Message = s.messageOf(script, d)
	}
	return s
}

// StageFile returns the scenario's stage file.
func (s *Scenario) StageFile() string {
	retry := append([]string{fmt.Sprint("attempts: ", s.Attempts)}, s.Retry...)
	if s.Attempts > 1 {
		retry = append(retry, "backoff: {"+s.Backoff+"}")
	}
	text := fmt.Sprintf("consumers:\n  %s:\n    handler: ./sim\n    batch_size: %d\n    retry: {%s}\n    %s\n",
		consumerName, s.BatchSize, strings.Join(retry, ", "), strings.Join(s.Settings, "\n    "))
	if s.has(routed) {
		text += "  " + handlerName + ": {handler: ./sim}\n"
	}
	return text
}
