package e2e

import (
	"crypto/rand"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fakekafka "github.com/siding-dlq/siding/shared/internal/emulate/kafka"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
)

// TestKafka is not parallel, as its load would starve the one-second handlers of stage local.
func TestKafka(t *testing.T) {
	text, err := os.ReadFile("testdata/kafka.yaml")
	require.NoError(t, err)
	// An operator needs no credentials for a stage of this name.
	p, err := plan.Parse("local", "kafka.yaml", text)
	require.NoError(t, err)
	// By address, as stage local tries the stack's own broker.
	broker, err := fakekafka.Embedded()
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	target, stack := LocalWith(t, local.Options{Plan: p, KafkaBrokers: broker.ListenAddrs()})
	testtool.Together(t, map[string]func(*testing.T){
		"calm":       func(t *testing.T) { calm(t, target) },
		"outages":    func(t *testing.T) { outages(t, target, stack) },
		"two groups": func(t *testing.T) { twoGroups(on(t, target, "strict"), on(t, target, "patient")) },
		"ttl":        func(t *testing.T) { consumersTTL(on(t, target, "hourly")) },
		"kcat":       func(t *testing.T) { fromKcat(on(t, target, "kcat")) },
		"redeploy":   func(t *testing.T) { redeploys(t, target, stack, p.Archiver.Name) },
	})
}

// twoGroups are given a record that fails once. Strict allows one attempt, so
// only it has a letter.
func twoGroups(strict, patient *trial) {
	p := strict.drill(probe{Do: "fail", Times: 1})
	strict.send(p)
	patient.sent()
	var runs int
	strict.expect(func(v checker) { v.archived(p, letter.Exhausted, 1) })
	patient.expect(func(v checker) {
		v.handled(2, p)
		runs = len(v.runs[p.ID])
	})
	require.ErrorIs(strict, strict.replay(p), replay.ErrFailedAgain)
	strict.expect(func(v checker) { assert.Equal(v, 1, v.archived(p, letter.Exhausted, 1).Replay) })
	patient.sent()
	patient.expect(func(v checker) {
		v.handled(2, p)
		assert.Len(v, v.runs[p.ID], runs, "the replay reached the other group")
	})
}

// consumersTTL is tried here because a record can be given an age, and an SQS message cannot.
func consumersTTL(t *trial) {
	stale, fresh := t.drill(probe{Do: "ok"}), t.drill(probe{Do: "ok"})
	for p, age := range map[*probe]time.Duration{stale: 61 * time.Minute, fresh: 30 * time.Minute} {
		ids, err := t.source.Publish(t.Context(), []message.Message{{Body: p.body, Origin: message.Origin{SentAt: time.Now().Add(-age)}}})
		require.NoError(t, err)
		p.messageID = ids[0]
	}
	t.sent()
	t.expect(func(v checker) {
		v.archived(stale, letter.Expired, 0)
		v.handled(1, fresh)
	})
}

// fromKcat produces with librdkafka, which shares no code with the stack.
func fromKcat(t *trial) {
	kcat := testtool.Require(t, "kcat")
	produce := func(input string, args ...string) {
		topic := t.consumer.Kafka
		cmd := exec.CommandContext(t.Context(), kcat, append([]string{"-P", "-b", strings.Join(topic.Brokers, ","), "-t", topic.Topic, "-F", "/dev/null"}, args...)...)
		cmd.Stdin = strings.NewReader(input)
		said, err := cmd.CombinedOutput()
		require.NoError(t, err, string(said))
		t.sent()
	}
	var binary []byte
	for b := range 256 {
		binary = append(binary, byte(b))
	}
	bodies := map[string]string{}
	for _, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		key, body := "\xff\xe9 "+codec, strings.Repeat(string(binary), 8)
		bodies[key] = body
		produce(body, "-z", codec, "-k", key, "-D", "END", "-H", "b=\xe9\xff", "-H", "a=1", "-H", "empty=", "-H", "null", "-H", "a=2")
	}
	// Lambda drops the name of a null header.
	headers := message.Attributes{{Name: "b", Value: "\xe9\xff"}, {Name: "a", Value: "1"}, {Name: "empty"}, {Null: true}, {Name: "a", Value: "2"}}
	healthy, tombstone := t.drill(probe{Do: "ok"}), &probe{ID: rand.Text(), body: "the tombstone"}
	produce(healthy.body + "\n")
	produce(tombstone.ID+"\t\n", "-K", "\t", "-Z")

	t.expect(func(v checker) {
		archived := map[string]string{}
		for _, l := range v.letters {
			archived[l.Message.Key] = l.Message.Body
			assert.Equal(v, letter.Malformed, l.Reason)
			assert.Equal(v, headers, l.Message.Attributes)
		}
		assert.Equal(v, bodies, archived)
		v.handled(1, healthy, tombstone)
	})
}
