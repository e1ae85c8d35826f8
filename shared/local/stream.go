package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/siding-dlq/siding/shared/internal/emulate/dynamo"
	"github.com/siding-dlq/siding/shared/internal/emulate/mappings"
	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	"github.com/siding-dlq/siding/shared/internal/emulate/shards"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
)

// streams holds a stack's Kinesis and DynamoDB streams.
type streams struct {
	// kinesis is keyed by stream name, tables by table name, and readers by consumer name.
	kinesis shards.Kinesis
	tables  map[string]*shards.Stream
	readers map[string]streamReader
}

type streamReader struct {
	*shards.Stream
	checkpoints *poller.Checkpoints
}

// SplitShards splits every open shard of a consumer's Kinesis or DynamoDB stream in two.
func (s *Stack) SplitShards(consumer string) (err error) {
	r, ok := s.streams.readers[consumer]
	if !ok {
		return fmt.Errorf("the stack has no consumer %s that reads Kinesis or DynamoDB", consumer)
	}
	for _, shard := range r.Open() {
		err = errors.Join(err, r.Split(shard, nil))
	}
	return err
}

// StreamBacklog counts the records of a consumer's Kinesis or DynamoDB stream that its mapping has not
// finished. It returns false for any other consumer.
func (s *Stack) StreamBacklog(consumer string) (records int, ok bool) {
	r, ok := s.streams.readers[consumer]
	if !ok {
		return 0, false
	}
	return r.Backlog(r.checkpoints), true
}

// nameOf returns the name of a Kinesis stream, or of a DynamoDB stream's table.
func nameOf(source plan.StreamSource) string {
	if source.ARN != "" {
		return strings.Split(source.ARN, "/")[1]
	}
	return cmp.Or(source.Name, source.Table)
}

// locateStream returns a stream's local ARN, even if the stage names one that exists in AWS.
func (s *Stack) locateStream(source plan.StreamSource) string {
	if source.Source == message.Kinesis {
		return s.gateway.arn(serviceKinesis, "stream/"+nameOf(source))
	}
	return s.gateway.arn(serviceDynamoDB, "table/"+nameOf(source)+"/stream/2026-12-01T00:00:00.000")
}

// openStream creates the consumer's Kinesis or DynamoDB stream, unless another consumer has
// already created it, and adds a mapping.
func (s *Stack) openStream(_ context.Context, c plan.Consumer) error {
	if c.Stream == nil {
		return nil
	}
	source, all := *c.Stream, &s.streams
	if all.readers == nil {
		all.kinesis, all.tables, all.readers = shards.Kinesis{}, map[string]*shards.Stream{}, map[string]streamReader{}
		s.locations.Stream = s.locateStream
	}
	byName, name := all.tables, nameOf(source)
	if source.Source == message.Kinesis {
		byName, s.gateway.kinesis = all.kinesis, all.kinesis
	}
	if byName[name] == nil {
		byName[name] = shards.New(source.Source, source.Shards, time.Now)
	}
	reader := streamReader{byName[name], new(poller.Checkpoints)}
	all.readers[c.Name], source.ARN = reader, s.locateStream(source)

	m := s.addMapping(c.Function.Name, mappings.Config{EventSourceArn: source.ARN}, poller.Mapping(source.Mapping))
	p := &poller.Stream{
		Stream: source.Stream, Shards: reader.Stream, Checkpoints: reader.checkpoints, Start: source.Start, Mapping: poller.Mapping(source.Mapping), Now: time.Now,
		UUID: m.UUID, FunctionARN: m.FunctionArn, Invoke: m.Observe(m.invoke), OnError: m.onError, Switch: &m.Switch,
		Destination: s.saveFailure,
	}
	m.poll, m.concurrency = p.Run, poller.StreamConcurrency
	return nil
}

// watchTables wraps the stack's DynamoDB so that each change to a table goes on that table's stream, if a consumer reads it.
func (s *Stack) watchTables() *dynamo.Changes {
	changes := &dynamo.Changes{Emulator: s.gateway.stores, Streams: map[string]func(dynamo.Change){}, OnError: s.reporter("DynamoDB")}
	for table, stream := range s.streams.tables {
		changes.Streams[table] = func(c dynamo.Change) { stream.PutChange(c) }
	}
	ticker, stop := time.NewTicker(time.Second), make(chan struct{})
	var sweeper sync.WaitGroup
	sweeper.Go(func() {
		for {
			select {
			case now := <-ticker.C:
				changes.Sweep(context.Background(), now)
			case <-stop:
				return
			}
		}
	})
	s.onClose(func() {
		close(stop)
		sweeper.Wait()
	})
	return changes
}
