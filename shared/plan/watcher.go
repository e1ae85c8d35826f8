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
	// watcherWindow keeps the invocations few. It also delays a letter.
	watcherWindow = 5 * time.Second
)

// Watcher reads Kafka topics a second time, to learn of the records that are too large for Lambda. Only
// a mapping with an on-failure destination reports those, and a consumer's own cannot have one, because
// that would limit its retries to ten.
type Watcher struct {
	Function Function
	Topics   []WatchedTopic
}

// WatchedTopic is the watcher's mapping on one topic. It always starts at the earliest record, since a
// consumer's group may, and since a mapping cannot change its start when consumers come and go.
type WatchedTopic struct {
	KafkaSource
	// ID is a hash of the cluster's address and the topic's name. It ends the group's id.
	ID string
	// Consumer is the one whose credentials and network the mapping uses.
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
		// The network of a provisioned poller may lack the endpoints that an on-demand one needs.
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
