package plan

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/settings"
)

const (
	watcherTimeout = 30 * time.Second
	// watcherWindow is the watcher's batching window. A longer one would mean fewer invocations, but later letters.
	watcherWindow = 5 * time.Second
)

// Watcher reads Kafka topics a second time, to find the records that are too large for Lambda.
// Lambda reports such records only to a mapping's on-failure destination.
// A consumer's mapping cannot have a destination, because that would limit its retries to ten.
type Watcher struct {
	Function Function
	Topics   []WatchedTopic
}

// WatchedTopic is the watcher's mapping on one topic. It always starts at the earliest record.
// Any consumer of the topic might start there, and a mapping's start cannot be changed when a consumer is added.
type WatchedTopic struct {
	KafkaSource
	// ID is a hash of the cluster's address and the topic's name. It is the suffix of the watcher's consumer group id.
	ID string
	// Consumer names the consumer whose credentials and network the mapping uses.
	Consumer string
}

// addWatcher gives the watcher one mapping for each topic that a consumer wants watched.
func (p *Plan) addWatcher() {
	var topics []WatchedTopic
	for _, c := range p.Consumers {
		if c.Kafka == nil || !c.Kafka.WatchOversize {
			continue
		}
		t := WatchedTopic{KafkaSource: *c.Kafka, Consumer: c.Name}
		t.Brokers, t.Start, t.Mapping = union(nil, t.Brokers), KafkaStart{}, Mapping{BatchSize: maxBatch, Window: watcherWindow}
		t.ID = fmt.Sprintf("%.4x", sha256.Sum256(fmt.Append(nil, t.ClusterARN, t.Brokers, t.Topic)))
		t.GroupID = settings.ResourceName(p.Stage, settings.WatcherName) + "-" + t.ID
		// If the consumer's poller is provisioned, the watcher's is too.
		// The network may lack the endpoints that on-demand polling needs.
		if t.Provisioned != nil {
			t.Provisioned = &Pollers{Min: 1, Max: t.Provisioned.Max}
		}
		if i := slices.IndexFunc(topics, func(other WatchedTopic) bool { return other.ID == t.ID }); i < 0 {
			topics = append(topics, t)
		} else if topics[i].Provisioned != nil && t.Provisioned == nil {
			topics[i] = t // on demand costs less
		}
	}
	if len(topics) > 0 {
		name := settings.ResourceName(p.Stage, settings.WatcherName)
		p.Watcher = &Watcher{Function{Name: name, Package: WatcherPackage, MemoryMB: minMemoryMB, Timeout: watcherTimeout}, topics}
	}
}
