package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/plan"
)

func withQueueARNs(text string) string {
	return strings.ReplaceAll(text, "Q:", "arn:aws:sqs:eu-west-1:111122223333:")
}

func TestTheArchiverFitsAnAdoptedQueuesVisibility(t *testing.T) {
	for more, want := range map[string]time.Duration{"": 25 * time.Second, ", visibility: 5m": time.Minute} {
		p, err := plan.Parse("test", "test.yaml", []byte(withQueueARNs(`consumers: {a: {sqs: {arn: "Q:d", dead_letters: true}`+more+`}}`)))
		require.NoError(t, err)
		assert.Equal(t, want, p.Archiver.Timeout)
		assert.Equal(t, []plan.Function{p.Archiver}, p.Functions())
	}
}

func TestWrongAdoptedDLQsAreRefused(t *testing.T) {
	for _, r := range []refusal{
		{`{a: {sqs: {dead_letters: true}}}`, "a.sqs.arn", "is missing"},
		{`{a: {handler: ./a, sqs: {arn: "Q:d", dead_letters: true}}}`, "a.handler", "runs elsewhere"},
		{`{a: {handler: ./a, sqs: {arn: "Q:d", replay_to: "Q:q"}}}`, "a.sqs.replay_to", "dead_letters is not true"},
		{`{a: {sqs: {arn: "Q:d", dead_letters: true, replay_to: "Q:d"}}}`, "a.sqs.replay_to", `is the DLQ of "a"`},
		{`{a: {sqs: {arn: "Q:d", dead_letters: true, replay_to: "Q:q.fifo"}}}`, "a.sqs.replay_to", "must be FIFO if"},
		{`{a: {sqs: {arn: "Q:d", dead_letters: true}}, b: {sqs: {arn: "Q:d", dead_letters: true}}}`, "b.sqs.arn", `already the DLQ of "a"`},
		{`{a: {handler: ./a, sqs: {arn: "Q:d"}}, b: {sqs: {arn: "Q:d", dead_letters: true}}}`, "b.sqs.arn", `already a queue of "a"`},
		{`{Bad: {sqs: {arn: "Q:d", dead_letters: true}}}`, "Bad", "lower-case"},
		{`{a: {sqs: {arn: "Q:d", dead_letters: true}}}` + "\narchive: {timeout: 2m}", "a.visibility", "too short"},
		{`{a: {sqs: {arn: "Q:d", dead_letters: true}}}` + "\narchive: {expire_after: 30d}", "a.accept_expire_after", "set this to 30d"},
		{`{a: {sqs: {arn: "Q:d", dead_letters: true}, accept_expire_after: 31d}}` + "\narchive: {expire_after: 30d}", "a.accept_expire_after", "is too long"},
		{`{a: {sqs: {arn: "Q:d", dead_letters: true}, accept_expire_after: soon}}` + "\narchive: {expire_after: 30d}", "a.accept_expire_after", "not a duration"},
	} {
		r.check(t, "consumers: "+withQueueARNs(r.text), 1, "consumers."+r.field)
	}
}

func TestAnAcceptedExpiryOrALongerOneApplies(t *testing.T) {
	for expiry, days := range map[string]int{"30d": 30, "90d": 90, "never": 0} {
		p, err := plan.Parse("test", "test.yaml", []byte(withQueueARNs(
			`consumers: {a: {sqs: {arn: "Q:d", dead_letters: true}, accept_expire_after: 30d}}`+"\narchive: {expire_after: "+expiry+"}")))
		require.NoError(t, err)
		assert.Equal(t, days, p.Archive.ExpireDays)
	}
}

func TestAStageHoldsWhatFits(t *testing.T) {
	stage := func(handlers, adopted, nameLength, queueLength int) []byte {
		text := "consumers:\n"
		for i := range handlers {
			text += fmt.Sprintf("  h%d: {handler: ./a}\n", i)
		}
		for i := range adopted {
			text += fmt.Sprintf("  a%0*d: {sqs: {arn: \"Q:%0*d\", dead_letters: true}}\n", nameLength-1, i, queueLength, i)
		}
		return []byte(withQueueARNs(text))
	}
	for says, file := range map[string][]byte{
		"":                      stage(5, 50, 50, 80),
		"stack holds 500":       stage(10, 50, 10, 10),
		"an environment of":     stage(0, 60, 64, 10),
		"archiver's IAM policy": stage(0, 70, 10, 80),
	} {
		if _, err := plan.Parse("test", "test.yaml", file); says == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, says)
			assert.ErrorContains(t, err, plan.TooLargeAdvice)
		}
	}
}
