package search

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/test/bench/measure"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
)

// groupsQuery does what groups does, and names its columns so that DuckDB
// parses no more than it needs.
const groupsQuery = `
COPY (
  SELECT cause_id, any_value(cause) AS cause, count(*) AS count, min(failed_at) AS first_seen, max(failed_at) AS last_seen, arg_max(id, failed_at) AS example_id
  FROM (
    SELECT * FROM read_ndjson('letters/*/*/*.jsonl.gz', hive_partitioning = false, columns = {
      consumer: 'VARCHAR', id: 'VARCHAR', replay: 'INTEGER', reason: 'VARCHAR', cause: 'VARCHAR', cause_id: 'VARCHAR', failed_at: 'TIMESTAMP'})
    QUALIFY row_number() OVER (PARTITION BY consumer, id ORDER BY replay DESC, reason = 'redriven', failed_at DESC) = 1
  )
  GROUP BY cause_id
) TO '/dev/stdout' (FORMAT json)`

// BenchmarkGroups runs the built CLI and DuckDB in turns. The CLI reads over HTTP and DuckDB from
// disk. An object has the archiver's full batch: 1,000 letters, or 10 for an ordered consumer.
func BenchmarkGroups(b *testing.B) {
	duckdb, siding := testtool.Require(b, "duckdb"), measure.CLI(b)
	for _, c := range []struct{ letters, perObject int }{{20_000, 1000}, {20_000, 10}, {1_000_000, 1000}, {1_000_000, 10}} {
		b.Run(fmt.Sprintf("letters=%d,object=%d", c.letters, c.perObject), func(b *testing.B) {
			s, dir, resolved := newStage(b), b.TempDir(), &pagedTable{rows: map[string][]ledger.Row{}}
			for n := range c.letters / c.perObject {
				letters := batch(n, c.perObject)
				key, data := s.store(b, letters)
				require.NoError(b, os.MkdirAll(filepath.Join(dir, filepath.Dir(key)), 0o700))
				require.NoError(b, os.WriteFile(filepath.Join(dir, key), data, 0o600))
				if c.perObject == 1000 {
					for _, l := range letters {
						resolved.resolve(b, l)
					}
				}
			}
			compare := func(b *testing.B, status string) {
				at := []string{"--json", "--stage", s.Stage, "--endpoint", s.Endpoint}
				groups := append([]string{"groups", "--status", status}, at...)
				var first, ours, delayed, statuses, theirs cost
				first.add(b, dir, siding, groups...) // which builds the summaries
				for b.Loop() {
					counts := ours.add(b, dir, siding, groups...)
					require.Len(b, counts, len(causes))
					require.Equal(b, theirs.add(b, dir, duckdb, "-c", groupsQuery), counts)
					statuses.add(b, dir, siding, append([]string{"status"}, at...)...)
					s.delay.Store(int64(measure.Latency))
					require.Equal(b, counts, delayed.add(b, dir, siding, groups...))
					s.delay.Store(0)
				}
				b.ReportMetric(float64(ours.Wall)/float64(b.N), "ns/op")
				b.ReportMetric(float64(ours.CPU.Microseconds())/float64(b.N*c.letters), "cpu-µs/letter")
				b.ReportMetric(float64(ours.Wall)/float64(theirs.Wall), "x-duckdb")
				b.ReportMetric(float64(ours.CPU)/float64(theirs.CPU), "x-duckdb-cpu")
				b.ReportMetric(float64(statuses.Wall)/float64(theirs.Wall), "status-x-duckdb")
				b.ReportMetric(delayed.Wall.Seconds()/float64(b.N), "s-at-20ms")
				b.ReportMetric(max(ours.PeakMB, delayed.PeakMB, statuses.PeakMB), "peak-MB")
				b.ReportMetric(theirs.PeakMB, "duckdb-MB")
				b.ReportMetric(first.CPU.Seconds(), "first-cpu-s")
				b.ReportMetric(first.PeakMB, "first-MB")
			}
			b.Run("open", func(b *testing.B) { compare(b, "open") })
			if len(resolved.rows) > 0 {
				// These rows are not in the change log, like those of an earlier release.
				s.paged.Store(resolved)
				for n := range 4 {
					require.NoError(b, s.summaries.Reset(b.Context(), fmt.Sprint("consumer-", n)))
				}
				b.Run("resolved", func(b *testing.B) { compare(b, "resolved") })
			}
		})
	}
}

type cost struct{ measure.Cost }

// add runs a program that prints groups as JSON Lines, and returns their counts.
func (c *cost) add(b *testing.B, dir, program string, args ...string) map[string]int {
	var out bytes.Buffer
	cmd := exec.CommandContext(b.Context(), program, args...)
	cmd.Dir, cmd.Stdout = dir, &out
	c.Add(measure.Run(b, cmd))

	counts := map[string]int{}
	for line := range bytes.Lines(out.Bytes()) {
		var group struct {
			Cause string
			Count int
		}
		require.NoError(b, json.Unmarshal(line, &group))
		counts[group.Cause] = group.Count
	}
	return counts
}
