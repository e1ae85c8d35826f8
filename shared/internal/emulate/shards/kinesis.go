package shards

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"path"
	"strings"
	"unicode/utf8"
)

// Kinesis maps names to streams. It serves the part of Kinesis's API that writes to streams and reshards them.
type Kinesis map[string]*Stream

// The limits of a write.
const (
	maxKeyCharacters = 256
	maxRecordBytes   = 1 << 20
	maxCallRecords   = 500
	maxCallBytes     = 5 << 20
)

type entry struct {
	PartitionKey string
	Data         []byte
}

type request struct {
	StreamName, StreamARN string
	entry
	Records                            []entry
	ShardToSplit, NewStartingHashKey   string
	ShardToMerge, AdjacentShardToMerge string
}

type object = map[string]any

// ServeHTTP answers one request.
func (k Kinesis) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var in request
	var out object
	code, err := "InvalidArgumentException", json.NewDecoder(r.Body).Decode(&in)
	name := cmp.Or(in.StreamName, path.Base(in.StreamARN))
	switch _, action, _ := strings.Cut(r.Header.Get("X-Amz-Target"), "."); {
	case err != nil:
	case k[name] == nil:
		code, err = "ResourceNotFoundException", fmt.Errorf("no consumer of the local stack reads a stream %q", name)
	default:
		out, err = k[name].serve(action, in)
	}
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	if err != nil {
		w.WriteHeader(http.StatusBadRequest)
		out = object{"__type": code, "message": err.Error()}
	}
	_ = json.NewEncoder(w).Encode(out) // fails only if the caller has gone
}

func (s *Stream) serve(action string, in request) (object, error) {
	switch action {
	case "PutRecord":
		results, err := s.putAll([]entry{in.entry})
		if err != nil {
			return nil, err
		}
		return results[0], nil
	case "PutRecords":
		results, err := s.putAll(in.Records)
		return object{"FailedRecordCount": 0, "Records": results}, err
	case "ListShards":
		return object{"Shards": s.describe()}, nil
	case "SplitShard":
		at, ok := new(big.Int).SetString(in.NewStartingHashKey, 10)
		if !ok {
			return nil, errors.New("NewStartingHashKey must be a decimal number")
		}
		return object{}, s.Split(in.ShardToSplit, at)
	case "MergeShards":
		return object{}, s.Merge(in.ShardToMerge, in.AdjacentShardToMerge)
	default:
		return nil, fmt.Errorf("the local stack serves PutRecord, PutRecords, ListShards, SplitShard and MergeShards, and not %s", action)
	}
}

// putAll stores a call's records in reverse order, because Kinesis promises no order among them.
func (s *Stream) putAll(entries []entry) ([]object, error) {
	total := 0
	for _, e := range entries {
		size, characters := len(e.PartitionKey)+len(e.Data), utf8.RuneCountInString(e.PartitionKey)
		if total += size; characters == 0 || characters > maxKeyCharacters || size > maxRecordBytes {
			return nil, fmt.Errorf("a record needs a partition key of up to %d characters, and is at most %d bytes", maxKeyCharacters, maxRecordBytes)
		}
	}
	if len(entries) == 0 || len(entries) > maxCallRecords || total > maxCallBytes {
		return nil, fmt.Errorf("a call takes 1 to %d records, of at most %d bytes in all", maxCallRecords, maxCallBytes)
	}
	results := make([]object, len(entries))
	for i := len(entries) - 1; i >= 0; i-- {
		at := s.Put(entries[i].PartitionKey, entries[i].Data)
		results[i] = object{"ShardId": at.Shard, "SequenceNumber": at.Sequence}
	}
	return results, nil
}

func (s *Stream) describe() (all []object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sh := range s.shards {
		sequences := object{"StartingSequenceNumber": "0"}
		if sh.closed {
			sequences["EndingSequenceNumber"] = "0"
			if n := len(sh.records); n > 0 {
				sequences["EndingSequenceNumber"] = sh.records[n-1].Sequence
			}
		}
		described := object{
			"ShardId": sh.ID, "SequenceNumberRange": sequences,
			"HashKeyRange": object{"StartingHashKey": sh.from.String(), "EndingHashKey": new(big.Int).Sub(sh.to, big.NewInt(1)).String()},
		}
		for i, parent := range sh.Parents {
			described[[]string{"ParentShardId", "AdjacentParentShardId"}[i]] = parent
		}
		all = append(all, described)
	}
	return all
}
