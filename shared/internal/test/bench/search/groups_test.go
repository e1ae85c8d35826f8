package search

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/test/testtool"
)

// objectLetters is the size of the archiver's full batch.
const objectLetters = 1000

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

// BenchmarkGroups runs the built CLI and DuckDB in turns. The CLI reads over HTTP
// and DuckDB from disk. Growth is linear if the time for a letter stays level.
func BenchmarkGroups(b *testing.B) {
	duckdb, siding := testtool.Require(b, "duckdb"), buildCLI(b)
	s, dir, batches := newStage(b), b.TempDir(), 0

	for _, letters := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint("letters=", letters), func(b *testing.B) {
			for ; batches < letters/objectLetters; batches++ {
				key, data := s.store(b, batch(batches, objectLetters))
				require.NoError(b, os.MkdirAll(filepath.Join(dir, filepath.Dir(key)), 0o700))
				require.NoError(b, os.WriteFile(filepath.Join(dir, key), data, 0o600))
			}
			var ours, theirs cost
			for b.Loop() {
				counts := ours.add(b, dir, siding, "groups", "--json", "--stage", s.Stage, "--endpoint", s.Endpoint)
				require.Len(b, counts, len(causes))
				require.Equal(b, theirs.add(b, dir, duckdb, "-c", groupsQuery), counts)
			}
			b.ReportMetric(float64(ours.wall)/float64(b.N), "ns/op")
			b.ReportMetric(float64(ours.cpu.Microseconds())/float64(b.N*letters), "cpu-µs/letter")
			b.ReportMetric(float64(ours.wall)/float64(theirs.wall), "x-duckdb")
			b.ReportMetric(float64(ours.cpu)/float64(theirs.cpu), "x-duckdb-cpu")
			b.ReportMetric(ours.peakMB, "peak-MB")
			b.ReportMetric(theirs.peakMB, "duckdb-MB")
		})
	}
}

func buildCLI(b *testing.B) string {
	siding := filepath.Join(b.TempDir(), "siding")
	build := exec.CommandContext(b.Context(), "go", "build", "-o", siding, "./scripts/siding")
	build.Dir, build.Stderr = testtool.Root(b), os.Stderr
	require.NoError(b, build.Run())
	return siding
}

type cost struct {
	wall, cpu time.Duration
	peakMB    float64
}

// add runs a program that prints groups as JSON Lines, and returns their counts.
func (c *cost) add(b *testing.B, dir, program string, args ...string) map[string]int {
	var out bytes.Buffer
	cmd := exec.CommandContext(b.Context(), program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &out, os.Stderr
	began := time.Now()
	require.NoError(b, cmd.Start())
	// Sampled, as the peak that wait reports includes this process's own.
	for ; ; time.Sleep(5 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
		_, rest, _ := strings.Cut(string(status), "VmHWM:")
		var kibibytes float64
		if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
			break // it has ended, or this is not Linux
		}
		c.peakMB = max(c.peakMB, kibibytes*1024/1e6)
	}
	require.NoError(b, cmd.Wait())
	c.wall += time.Since(began)
	c.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()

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
