package publisher

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/message"
)

const day = 24 * time.Hour

func TestADelayIsNeverEarly(t *testing.T) {
	start := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		m         Message
		hidden    time.Duration
		notBefore string
	}{
		{Message{Delay: 1500 * time.Millisecond}, 2 * time.Second, "2027-01-01T00:00:01.5Z"},
		{Message{At: start.Add(time.Minute).In(time.FixedZone("", 3600))}, time.Minute, "2027-01-01T00:01:00Z"},
		{Message{DelayLevel: 3}, 10 * time.Second, "2027-01-01T00:00:10Z"},
		{Message{DelayLevel: 18}, 15 * time.Minute, "2027-01-01T02:00:00Z"},
		{Message{Delay: 14 * day}, 15 * time.Minute, "2027-01-15T00:00:00Z"},
		{Message{Attributes: map[string]string{message.AttributeNotBefore: "2027-01-01T01:00:07+01:00"}}, 7 * time.Second, "2027-01-01T01:00:07+01:00"},
	} {
		w := newWorld(t, "long_delays: true")
		c.m.Body = "x"
		require.NoError(t, w.send(t, c.m)[0].Err)
		w.advance(c.hidden - time.Millisecond)
		require.Empty(t, w.receive(t, "c"), c.notBefore)
		w.advance(time.Millisecond)
		got := w.receive(t, "c")
		require.Len(t, got, 1, c.notBefore)
		assert.Equal(t, c.notBefore, *got[0].MessageAttributes[message.AttributeNotBefore].StringValue)
	}
}

func TestTheTimeToLiveStartsWhenAMessageIsDue(t *testing.T) {
	w := newWorld(t, "")
	w.send(t, Message{Body: "2027-01-01T01:00:00Z", TTL: time.Hour}, Message{Body: "2027-01-01T01:01:00Z", TTL: time.Hour, Delay: time.Minute},
		Message{Body: "2027-01-01T01:00:00Z", TTL: time.Hour, At: w.time().Add(-day)},
		Message{Body: "2027-01-01T01:01:00Z", TTL: time.Hour, Attributes: map[string]string{message.AttributeNotBefore: "2027-01-01T00:01:00Z"}})
	w.advance(time.Minute)
	got := w.receive(t, "c")
	require.Len(t, got, 4)
	for _, m := range got {
		assert.Equal(t, *m.Body, *m.MessageAttributes[message.AttributeExpiresAt].StringValue)
	}
}

func TestADelayThatCannotBeHonouredIsRefused(t *testing.T) {
	for _, c := range []struct {
		settings string
		delay    time.Duration
		says     string
	}{
		{fifo, 3 * time.Second, "in order"},
		{"", 15*time.Minute + time.Second, "set long_delays"},
		{"long_delays: true", 14*day + time.Second, "over the limit of 14d"},
	} {
		w := newWorld(t, c.settings)
		_, err := w.Publish(t.Context(), "c", Message{Body: "x", Key: "k", Delay: c.delay})
		var refusal *DelayError
		require.ErrorAs(t, err, &refusal)
		assert.Contains(t, refusal.Error(), c.says)
		assert.Empty(t, w.calls)
	}
}

func TestContradictionsAreRefused(t *testing.T) {
	w := newWorld(t, "")
	for says, m := range map[string]Message{
		"more than one":     {Delay: time.Second, DelayLevel: 1},
		"delay is negative": {Delay: -time.Second},
		"live is negative":  {TTL: -time.Second},
		"1 to 18":           {DelayLevel: 19},
		"only a topic":      {RoutingKey: "a"},
		"not an RFC 3339":   {Attributes: map[string]string{message.AttributeExpiresAt: "soon"}},
		"also the setting":  {Delay: time.Second, Attributes: map[string]string{message.AttributeNotBefore: "2027-01-01T00:00:00Z"}},
	} {
		m.Body = "x"
		_, err := w.Publish(t.Context(), "c", m)
		require.ErrorContains(t, err, says)
	}
	assert.Empty(t, w.calls)
}

func TestOnlyADelayOrAWishStartsANewChain(t *testing.T) {
	t.Setenv("AWS_LAMBDA_FUNCTION_NAME", "f")
	t.Setenv("_X_AMZN_TRACE_ID", "Root=1-abc")
	w := newWorld(t, "")
	w.send(t, Message{Body: "x"})
	w.send(t, Message{Body: "x", Delay: time.Second})
	w.send(t, Message{Body: "x", NewChain: true})
	assert.Equal(t, []string{"Root=1-abc", "", ""}, w.traces)
}
