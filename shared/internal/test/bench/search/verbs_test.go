package search

import (
	"flag"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/test/bench/measure"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

var million = flag.Bool("million", false, "also run the verbs and pages that only read on 1,000,000 letters")

// shape describes an archive.
type shape struct {
	name               string
	letters, perObject int
	// padding is added to each body.
	padding int
	masked  bool
}

// filled is a stage with an archive of some shape, and current summaries.
type filled struct {
	*stage
	shape
	network measure.Network
	// rare is the only letter with its cause, and the only one with tenant=rare or a "rare" field.
	rare letter.Letter
	// common counts the letters of consumer-0 that have the first letter's cause: about a twentieth of all.
	common int
	// fill replaces ID, RARE and COMMON with the rare letter's ID, its cause's and the common cause's.
	fill *strings.Replacer
}

// onEachShape runs a benchmark on each archive.
func onEachShape(b *testing.B, run func(*testing.B, *filled)) {
	shapes := []shape{
		{name: "10", letters: 10, perObject: 10},
		{name: "10k", letters: 10_000, perObject: 1000},
		{name: "100k", letters: 100_000, perObject: 1000},
		{name: "ordered-10k", letters: 10_000, perObject: 10},
		{name: "masked-ordered-10k", letters: 10_000, perObject: 10, masked: true},
		{name: "200-of-900KB", letters: 200, perObject: 4, padding: 900_000},
	}
	if *million {
		shapes = append(shapes, shape{name: "1M", letters: 1_000_000, perObject: 1000})
	}
	for _, shape := range shapes {
		b.Run(shape.name, func(b *testing.B) { run(b, newFilled(b, shape)) })
	}
}

func newFilled(t testing.TB, shape shape) *filled {
	s, first := &filled{stage: newStage(t), shape: shape}, batch(0, 1)[0]
	for n := range 4 {
		c := settings.DeployedConsumer{Name: fmt.Sprint("consumer-", n), Archived: true}
		if shape.masked {
			c.Mask.Fields = []string{"customer.name"}
		}
		s.setParameter(t, settings.ConsumerParameter(s.Stage, c.Name), c)
	}
	padding := `{"padding":"` + strings.Repeat("some text ", shape.padding/10) + `",`
	for n := range shape.letters / shape.perObject {
		letters := batch(n, shape.perObject)
		for i := range letters {
			l := &letters[i]
			if shape.padding > 0 {
				l.Message.Body = padding + l.Message.Body[1:]
			}
			if n == 0 && i == 1 {
				l.Message.Body, l.Message.Attributes = `{"rare":true,`+l.Message.Body[1:], message.Attributes{{Name: "tenant", Type: "String", Value: "rare"}}
				*l = letter.New(l.Consumer, l.Message, letter.Rejected, letter.NewFailure("a rare fault", "", ""), l.FailedAt)
				s.rare = *l
			} else if l.Consumer == first.Consumer && l.CauseID == first.CauseID {
				s.common++
			}
		}
		s.store(t, letters)
	}
	require.NoError(t, s.summaries.Maintain(t.Context(), time.Now()))
	s.fill = strings.NewReplacer("ID", s.rare.ID, "RARE", s.rare.CauseID, "COMMON", first.CauseID)
	s.onCall.Store(new(s.network.Call))
	s.reads()
	return s
}

func (s *filled) flags() []string { return []string{"--stage", s.Stage, "--endpoint", s.Endpoint} }

// BenchmarkVerbs runs the built CLI's verbs that read or change letters.
func BenchmarkVerbs(b *testing.B) {
	siding := measure.CLI(b)
	onEachShape(b, func(b *testing.B, s *filled) {
		// run checks the number of lines, unless that is 0, and the end of the output.
		run := func(b *testing.B, name, command string, lines int, end string) measure.Step {
			return measure.Step{Name: name, Run: func() measure.Cost {
				var out measure.Output
				cmd := exec.CommandContext(b.Context(), siding, append(strings.Fields(s.fill.Replace(command)), s.flags()...)...)
				cmd.Stdout = &out
				cost := measure.Run(b, cmd)
				require.Contains(b, out.End, end)
				require.True(b, lines == 0 || lines == out.Lines, "%d lines", out.Lines)
				return cost
			}}
		}
		for _, c := range []struct {
			name, command string
			lines         int
			end           string
		}{
			{"ls", "ls", s.letters + 1, "open"},
			{"ls-json", "ls --json", s.letters, "open"},
			{"ls-cause", "ls --cause RARE", 2, s.rare.ID},
			{"ls-contains", "ls --contains rare", 2, s.rare.ID},
			{"ls-where", "ls --where rare==true", 2, s.rare.ID},
			{"ls-attr", "ls --attr tenant=rare", 2, s.rare.ID},
			{"show", "show ID", 0, ""},
			{"export-one", "export ID", 0, "aws:sqs"},
			{"export", "export", s.letters, "open"},
			{"export-csv", "export --format csv", s.letters + 1, ""},
			{"discard-preview", "discard --all --dry-run", 0, fmt.Sprint(s.letters, " letters")},
			{"replay-preview", "replay --all --dry-run", 0, fmt.Sprint(s.letters, " letters")},
		} {
			b.Run(c.name, func(b *testing.B) { s.network.Time(b, run(b, "", c.command, c.lines, c.end)) })
		}
		if s.letters > 100_000 {
			return
		}
		for _, c := range []struct {
			name, selection string
			letters         int
		}{{"discard-one", "ID", 1}, {"discard-twentieth", "--consumer consumer-0 --cause COMMON", s.common}} {
			b.Run(c.name, func(b *testing.B) {
				s.network.Time(b,
					run(b, "", "discard --yes --note why "+c.selection, 1, fmt.Sprintln("discarded", c.letters)),
					run(b, "restore-", "restore --yes "+c.selection, 1, fmt.Sprintln("restored", c.letters)))
			})
		}
		b.Run("erase-one", func(b *testing.B) {
			erase := run(b, "", "erase --yes --note why --contains to-erase", 1, "erased 1\n")
			s.network.Time(b, measure.Step{Run: func() measure.Cost {
				l := failed("consumer-0", "erased", "declined", firstDay)
				l.Message.Body = "to-erase"
				s.store(b, []letter.Letter{l})
				return erase.Run()
			}})
		})
	})
}

// BenchmarkPages asks the built CLI's console for the pages that read letters.
func BenchmarkPages(b *testing.B) {
	siding := measure.CLI(b)
	onEachShape(b, func(b *testing.B, s *filled) {
		for _, c := range []struct{ name, path, shows string }{
			{"causes", "/", "rare fault"},
			{"letters", "/letters", "exhausted"},
			{"letters-cause", "/letters?cause=COMMON", "exhausted"},
			{"letters-contains", "/letters?contains=rare", "rare fault"},
			{"letter", "/letter?consumer=consumer-0&id=ID", "rare fault"},
			{"body", "/letter/body?consumer=consumer-0&id=ID", "rare"},
			{"event", "/letter/event?consumer=consumer-0&id=ID", "aws:sqs"},
			{"discard-one", "/discard?consumer=consumer-0&id=ID", "rare fault"},
			{"discard-cause", "/discard?cause=RARE", "rare fault"},
			{"restore", "/restore?status=discarded", "Restore"},
		} {
			b.Run(c.name, func(b *testing.B) {
				s.network.Time(b, measure.Step{Run: func() measure.Cost {
					return measure.Page(b, siding, s.flags(), func(console measure.Browser) {
						require.Contains(b, console.Do(http.MethodGet, s.fill.Replace(c.path), nil), c.shows)
					})
				}})
			})
		}
	})
}
