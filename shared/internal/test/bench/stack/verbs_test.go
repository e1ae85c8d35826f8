package stack

import (
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/test/bench/measure"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/local"
)

// operated is a stage that the built CLI works on.
type operated struct {
	*stage
	network measure.Network
	siding  string
	flags   []string
	ops     *ops.Stage
}

func startOperated(b *testing.B, siding, consumer string) *operated {
	s := &operated{stage: startWith(b, "handler: ./functions/drill"+consumer, local.Options{DiscardCalls: true}), siding: siding}
	b.Cleanup(s.close)
	s.flags = []string{"--stage", "bench", "--endpoint", s.Endpoint()}
	var err error
	s.ops, err = ops.Open(b.Context(), ops.Target{Stage: "bench", Endpoint: s.Endpoint()})
	require.NoError(b, err)
	s.SetHook(func(local.Call) error {
		s.network.Call()
		return nil
	})
	return s
}

// verb runs a command, and checks that its output has some text near its end.
func (s *operated) verb(b *testing.B, name, command, input, end string) measure.Step {
	return measure.Step{Name: name, Run: func() measure.Cost {
		var out measure.Output
		verb, rest, _ := strings.Cut(command, " ")
		cmd := exec.CommandContext(b.Context(), s.siding, append(append([]string{verb}, s.flags...), strings.Fields(rest)...)...)
		cmd.Dir, cmd.Stdin, cmd.Stdout = testtool.Root(b), strings.NewReader(input), &out
		cost := measure.Run(b, cmd)
		require.Contains(b, out.End, end)
		return cost
	}}
}

// BenchmarkStageVerbs runs the built CLI's verbs that need a running consumer, or nothing at all.
func BenchmarkStageVerbs(b *testing.B) {
	siding := measure.CLI(b)
	s, line := startOperated(b, siding, ""), strings.Repeat("x", 99)+"\n"
	for _, c := range []struct{ name, command, end string }{
		{"version", "--version", "siding"},
		{"help", "help replay", "Usage"},
		{"completion", "completion bash", "complete"},
		{"complete-consumer", "__complete pause d", "drill"},
		{"invoke", "invoke drill events/sqs-drill.json", "batchItemFailures"},
	} {
		b.Run(c.name, func(b *testing.B) { s.network.Time(b, s.verb(b, "", c.command, "", c.end)) })
	}
	b.Run("pause", func(b *testing.B) {
		s.network.Time(b, s.verb(b, "", "pause drill", "", "Disabled"), s.verb(b, "resume-", "resume drill", "", "Enabled"))
	})

	// Paused, so that no handler competes with the sends.
	_, err := s.ops.SetPaused(b.Context(), "drill", true, "")
	require.NoError(b, err)
	for _, c := range []struct{ name, flags, input string }{
		{"send", "", line},
		{"send-900KB", "", strings.Repeat(line, 9000)},
		{"send-10k-lines", "--lines", strings.Repeat(line, 10_000)},
		{"send-100k-lines", "--lines", strings.Repeat(line, sized(100_000))},
	} {
		b.Run(c.name, func(b *testing.B) { s.network.Time(b, s.verb(b, "", "send drill "+c.flags, c.input, "-")) })
	}

	b.Run("release", func(b *testing.B) {
		s, keys := startOperated(b, siding, ", sqs: {fifo: true}, strict_order: true"), 0
		s.network.Time(b, measure.Step{Run: func() measure.Cost {
			keys++
			key := fmt.Sprint("key-", keys)
			_, err := s.ops.Send(b.Context(), "drill", []ops.Outgoing{{Key: key, Body: `{"id":"a","do":"permanent"}`}})
			require.NoError(b, err)
			require.Eventually(b, func() bool {
				_, err := s.ops.PlanRelease(b.Context(), "drill", key)
				return err == nil
			}, patience, 200*time.Millisecond)
			s.network.ResetCalls()
			return s.verb(b, "", "release drill --yes --key "+key, "", "").Run()
		}})
	})
}

var formAction = regexp.MustCompile(`action="(/changes/\w+)"`)

// BenchmarkStagePages asks the built CLI's console for the pages that need a running consumer. It has 10,000 letters.
func BenchmarkStagePages(b *testing.B) {
	s := startOperated(b, measure.CLI(b), "")
	s.archiveLetters(s.ops.Bucket, 10_000)
	s.verb(b, "", "groups", "", "declined").Run() // which builds the summary
	page := func(b *testing.B, name string, visit func(measure.Browser)) measure.Step {
		return measure.Step{Name: name, Run: func() measure.Cost { return measure.Page(b, s.siding, s.flags, visit) }}
	}
	for _, c := range []struct{ name, method, path, shows string }{
		{"consumers", http.MethodGet, "/consumers", "drill"},
		{"release-brake", http.MethodPost, "/consumers/drill/release", "drill"},
		{"replay", http.MethodGet, "/replay?consumer=drill", "declined"},
		{"changes", http.MethodGet, "/changes", "Changes"},
	} {
		b.Run(c.name, func(b *testing.B) {
			s.network.Time(b, page(b, "", func(console measure.Browser) { require.Contains(b, console.Do(c.method, c.path, nil), c.shows) }))
		})
	}
	// The preview, its confirmation, and the change's page until it is done, for 20 letters.
	b.Run("discard", func(b *testing.B) {
		change := func(verb string) func(measure.Browser) {
			return func(console measure.Browser) {
				address := formAction.FindStringSubmatch(console.Do(http.MethodGet, verb+"?key=key-1", nil))[1]
				shown := console.Do(http.MethodPost, address, strings.NewReader("note=why"))
				for ; strings.Contains(shown, ": running"); shown = console.Do(http.MethodGet, address, nil) {
					time.Sleep(10 * time.Millisecond)
				}
				require.Contains(b, shown, ": done")
			}
		}
		s.network.Time(b, page(b, "", change("/discard")), page(b, "restore-", change("/restore")))
	})
}
