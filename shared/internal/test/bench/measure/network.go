package measure

import (
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Latency stands for a round trip to AWS.
const Latency = 20 * time.Millisecond

// Network counts and delays calls to an emulator.
type Network struct{ delay, calls atomic.Int64 }

// Call must be called for each request.
func (n *Network) Call() {
	n.calls.Add(1)
	time.Sleep(time.Duration(n.delay.Load()))
}

// ResetCalls resets the count, so that a step's earlier calls are not reported.
func (n *Network) ResetCalls() { n.calls.Store(0) }

// Step is an operation to time. Name is the prefix of its metrics' names, and may be empty.
type Step struct {
	Name string
	Run  func() Cost
}

// Time runs a benchmark's loop, and reports each step's mean cost. Each iteration runs the steps
// in order twice: first with no latency, and then with Latency added to each call. Iterations
// that start after two seconds are skipped, because the large cases would otherwise take an hour.
func (n *Network) Time(b *testing.B, steps ...Step) {
	totals, turns := make([]struct {
		direct, delayed Cost
		calls           int64
	}, len(steps)), 0.0
	defer n.delay.Store(0)
	began := time.Now()
	for b.Loop() {
		if time.Since(began) > 2*time.Second {
			continue
		}
		turns++
		n.delay.Store(0)
		for i, step := range steps {
			n.ResetCalls()
			totals[i].direct.Add(step.Run())
			totals[i].calls += n.calls.Load()
		}
		n.delay.Store(int64(Latency))
		for i, step := range steps {
			totals[i].delayed.Add(step.Run())
		}
	}
	for i, t := range totals {
		name := steps[i].Name
		Report(b, name, Cost{t.direct.Wall, t.direct.CPU, max(t.direct.PeakMB, t.delayed.PeakMB)}, turns)
		b.ReportMetric(1000*t.delayed.Wall.Seconds()/turns, name+"ms-at-20ms")
		b.ReportMetric(float64(t.calls)/turns, name+"calls")
	}
}

// Report reports the mean of several runs, in place of the benchmark's own time.
func Report(b *testing.B, name string, total Cost, runs float64) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(1000*total.Wall.Seconds()/runs, name+"ms")
	b.ReportMetric(1000*total.CPU.Seconds()/runs, name+"cpu-ms")
	if total.PeakMB > 0 {
		b.ReportMetric(total.PeakMB, name+"peak-MB")
	}
}

// Page starts `siding console` with the given flags, and times visit. The CPU and memory are those
// of the whole process.
func Page(b *testing.B, siding string, flags []string, visit func(Browser)) Cost {
	var wall time.Duration
	cmd := exec.CommandContext(b.Context(), siding, append([]string{"console", "--no-open", "--listen", "127.0.0.1:0"}, flags...)...)
	cost := Serve(b, cmd, func(address string) {
		u, err := url.Parse(address)
		require.NoError(b, err)
		began := time.Now()
		visit(Browser{b, "http://" + u.Host, u.Query().Get("token")})
		wall = time.Since(began)
	})
	cost.Wall = wall
	return cost
}

// Browser asks a console for pages.
type Browser struct {
	b             *testing.B
	origin, token string
}

// Do returns a page, which must have status 200 after any redirect. A form goes in the body.
func (c Browser) Do(method, path string, form io.Reader) string {
	request, err := http.NewRequestWithContext(c.b.Context(), method, c.origin+path, form)
	require.NoError(c.b, err)
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultClient.Do(request)
	require.NoError(c.b, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(c.b, err)
	require.Equal(c.b, http.StatusOK, response.StatusCode, "%s: %.4000s", path, page)
	return string(page)
}
