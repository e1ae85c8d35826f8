package cli

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

func TestGroupsTellWhatIsStillHappening(t *testing.T) {
	t.Parallel()
	p := plantStage(t, "trends")
	now := time.Now().UTC().Truncate(time.Second)
	minutesAgo := map[ops.Trend][]int{
		ops.TrendNew: {1}, ops.TrendQuiet: {90, 3000}, ops.TrendRising: {1, 2, 90}, ops.TrendFalling: {1, 80, 85, 90}, ops.TrendSteady: {1, 2, 80, 90, 200},
	}
	for trend, ages := range minutesAgo {
		for i, age := range ages {
			at := now.Add(-time.Duration(age) * time.Minute)
			l := newLetter("pay", fmt.Sprint(trend, i), letter.Rejected, fmt.Sprintf("%s %d", trend, i), at.Sub(noon))
			p.archive(l, l)
		}
	}
	groups := jsonLines[ops.Group](t, p.run("groups", "--json").done(t))
	require.Len(t, groups, 5)
	for i, g := range groups {
		ages, charted := minutesAgo[g.Trend], 0
		for _, count := range g.Histogram.Counts {
			charted += count
		}
		assert.Equal(t, string(g.Trend)+" *", g.Cause)
		assert.Equal(t, []int{5 - i, 5 - i, 5 - i}, []int{g.Count, g.Statuses[ops.StatusOpen], charted}, g.Cause)
		assert.Equal(t, now.Add(-time.Duration(ages[0])*time.Minute), g.LastSeen)
		assert.Equal(t, now.Add(-time.Duration(ages[len(ages)-1])*time.Minute), g.FirstSeen)
		assert.Equal(t, string(g.Trend)+"0", g.Example.ID)
	}
	assert.Regexp(t, `^CAUSE ID .*\n\w{10} +2 +2 +quiet .* pay +quiet0 +quiet \*\n$`, p.run("groups", "--cause", "quiet").done(t))
	p.run("groups", "--key", "none").refused(t, exitDone, "No letters match.")
}

func TestDiscardAndRestoreAreOnRecord(t *testing.T) {
	t.Parallel()
	p := plantStage(t, "discards")
	p.archive(newLetter("tidy", "a", letter.Rejected, "", 0), newLetter("tidy", "b", letter.Timeout, "", 0))

	p.run("discard", "--all", "--note", "test").refused(t, exitUsage, "add --yes")
	assert.Contains(t, p.run("discard", "--all", "--dry-run").done(t), "2 letters to discard")
	assert.Empty(t, p.ids("--status", "discarded"))
	assert.Equal(t, "discarded 1\n", p.run("discard", "--reason", "timeout", "--note", "test\x1b traffic", "--yes").done(t))
	assert.Equal(t, []string{"b"}, p.ids("--status", "discarded"))
	assert.Equal(t, "restored 1\n", p.run("restore", "--all", "--yes").done(t))
	assert.Equal(t, []string{"a", "b"}, p.ids("--status", "open"))
	assert.Regexp(t, `Actions\n  20\S+ +discard +arn:aws:\S+ +test\\u001b traffic\n  20\S+ +restore +arn:aws:`, p.run("show", "b").done(t))
}

func TestCSVHoldsNoFormula(t *testing.T) {
	t.Parallel()
	p := plantStage(t, "sheets")
	for body, want := range map[string]string{
		`=1+1`: `'=1+1`, ` +1`: `' +1`, `-1`: `'-1`, `@a`: `'@a`, "\t=1": "\t'=1", "\r=1": `\u000d=1`, `＝1`: `'＝1`,
		`a;=1`: `a;'=1`, "a\n\"=1": "a\n'\"=1", `{"a":-1,"b":"x=y"}`: `{"a":-1,"b":"x=y"}`, "\xff": `\xff`,
	} {
		l := newLetter("pay", fmt.Sprintf("%x.", body), letter.Rejected, "=error", 0)
		l.Message.Body, l.Message.Key = body, "@key"
		p.archive(l)
		rows, err := csv.NewReader(strings.NewReader(p.run("export", l.ID, "--format", "csv").done(t))).ReadAll()
		require.NoError(t, err)
		assert.Equal(t, "\ufeff"+strings.Join(csvHeader, ","), strings.Join(rows[0], ","))
		assert.Equal(t, []string{"'=error", "'=error", "'@key", want}, rows[1][8:])
		assert.Equal(t, l, jsonLines[ops.Letter](t, p.run("export", l.ID, "--json").done(t))[0].Letter)
	}
	assert.Len(t, jsonLines[ops.Letter](t, p.run("export").done(t)), 11)
	assert.Equal(t, "\ufeff"+strings.Join(csvHeader, ",")+"\n", p.run("export", "--key", "none", "--format", "csv").done(t))
}

func TestShowPrintsEachOrigin(t *testing.T) {
	t.Parallel()
	p := plantStage(t, "origins")
	death := message.RabbitMQDeath{Queue: "work", Exchange: "shop", RoutingKeys: []string{"eu"}, Count: 2, Reason: "expired"}
	for want, origin := range map[string]message.Origin{
		`(?s)kafka\n +Topic +t\n +Partition +1\n +Offset +7\n.*Brokers +b:9092`: {
			Source: message.Kafka, Kafka: message.KafkaOrigin{BootstrapServers: "b:9092", Topic: "t", Partition: 1, Offset: 7},
		},
		`(?s)Queue +dead\n +Virtual host +/\n.*Reason +expired\n +Queue +work\n +Exchange +shop\n +Routing keys +eu\n +Times +2`: {
			Source: message.RabbitMQ, RabbitMQ: message.RabbitMQOrigin{Queue: "dead", VirtualHost: "/", Death: death},
		},
		`Dead letter +m1 of orders\n.*rejected, attempts 3\n +Its error +no card`: {
			Source: message.SQS, DeadLetter: message.DeadLetter{Consumer: "orders", ID: "m1", Reason: "rejected", Error: "no card", Attempts: 3},
		},
	} {
		l := newLetter("pay", string(origin.Source), letter.Rejected, "", 0)
		l.Message.Origin = origin
		p.archive(l)
		assert.Regexp(t, want, p.run("show", l.ID).done(t))
	}
}

func TestReplayLeavesOutWhatItCannotTrust(t *testing.T) {
	t.Parallel()
	p := plantStage(t, "tainted")
	p.parameter(settings.ConsumerParameter(p.name, "pay"), settings.DeployedConsumer{Name: "pay", Function: "none", Archived: true})
	stored := func(id string) []byte {
		line, err := newLetter("pay", id, letter.Rejected, "", 0).Marshal()
		require.NoError(t, err)
		var object bytes.Buffer
		zip, err := gzip.NewWriterLevel(&object, gzip.NoCompression)
		require.NoError(t, err)
		_, err = zip.Write(append(line, '\n'))
		require.NoError(t, err)
		require.NoError(t, zip.Close())
		return object.Bytes()
	}
	cut, lost := stored("cut"), newLetter("pay", "lost", letter.Rejected, "", 0)
	lost.MessageLost = "its spill expired"
	p.object("letters/consumer=pay/date=2026-03-01/altered.jsonl.gz", bytes.Replace(stored("altered"), []byte("body of"), []byte("bode of"), 1))
	p.object("letters/consumer=pay/date=2026-03-01/cut.jsonl.gz", cut[:len(cut)-4])
	p.archive(lost)
	p.archive(newLetter("gone", "orphan", letter.Rejected, "", 0))

	r := p.run("replay", "--all", "--dry-run")
	assert.Equal(t, exitFailed, r.status)
	assert.Regexp(t, `(?s)^1 letter to replay.*1 in a damaged object.*1 of gone, which the stage no longer has.*1 whose message was lost`, r.stdout)
	assert.Contains(t, r.stderr, "altered.jsonl.gz")
}

func TestCompletion(t *testing.T) {
	t.Parallel()
	assert.Contains(t, siding(t, "", "completion", "bash").done(t), "__start_siding")
	assert.Contains(t, siding(t, "", "__complete", "pause", "").done(t), "drill-fifo\n")
	assert.Contains(t, siding(t, "", "__complete", "replay", "--consumer", "").done(t), "drill-fifo\n")
	assert.Contains(t, siding(t, "", "__complete", "ls", "--key", "k", "--consumer", "").done(t), "drill-fifo\n")
	assert.Contains(t, siding(t, "", "__complete", "groups", "--reason", "").done(t), "crashed\n")
}
