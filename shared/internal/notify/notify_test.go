package notify_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/notify"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
)

type notification struct{ Subject, Default, Email string }

// topic records what is published, unless it is down.
type topic struct {
	mu   sync.Mutex
	down bool
	got  []notification
}

func (p *topic) Publish(_ context.Context, _, subject, byProtocol string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.down {
		return errors.New("SNS is down")
	}
	p.got = append(p.got, notification{Subject: subject})
	return json.Unmarshal([]byte(byProtocol), &p.got[len(p.got)-1])
}

// noAnswer is the one body whose outcome is unknown.
const noAnswer = "no answer"

// fixture is a consumer that rejects each message with its body as the error.
type fixture struct {
	*memstack.Consumer
	*topic
	t *testing.T
}

func start(t *testing.T, alarms string) fixture {
	t.Helper()
	p, err := plan.Parse("prod", "prod.yaml", []byte("alarms: {"+alarms+"}\nconsumers: {orders: {handler: ./c}}"))
	require.NoError(t, err)
	c, err := memstack.New(p, p.Consumers[0], adapt.Handler(consumer.Handler[[]byte](func(_ context.Context, m consumer.Message[[]byte]) error {
		if m.Raw == noAnswer {
			return consumer.UnknownOutcome(errors.New(m.Raw))
		}
		return consumer.Permanent(errors.New(m.Raw))
	})), io.Discard)
	require.NoError(t, err)
	f := fixture{c, &topic{}, t}
	c.Deps.Topics = f.topic
	return f
}

func (f fixture) fail(times int, text string) {
	f.t.Helper()
	for range times {
		_, err := f.Consumer.Publish(message.Message{Body: text})
		require.NoError(f.t, err)
	}
	require.NoError(f.t, f.Drain(f.t.Context()))
}

func (f fixture) notifier() notify.Notifier { return notify.Notifier{Stage: "prod", Deps: f.Deps} }

func lettersOf(causes int) (letters []letter.Letter) {
	for i := range causes {
		letters = append(letters, letter.Letter{ID: fmt.Sprint(i), CauseID: fmt.Sprintf("%04d", i)})
	}
	return letters
}

func TestAStormSendsOneNotificationAndASecondCauseASecond(t *testing.T) {
	f := start(t, "")
	for range 3 {
		f.fail(120, "the card was stolen")
		f.Advance(20 * time.Minute)
	}
	letters, err := f.Letters()
	require.NoError(t, err)
	require.Len(t, letters, 360)
	require.Len(t, f.got, 1)
	assert.Equal(t, "New cause of dead letters in orders (prod)", f.got[0].Subject)
	for _, text := range []string{f.got[0].Email, f.got[0].Default} {
		assert.Contains(t, text, "siding replay --stage prod --consumer orders --cause "+letters[0].CauseID)
		assert.Contains(t, text, "rejected")
		assert.NotContains(t, text, "stolen")
	}

	f.fail(1, "there are no funds")
	require.Len(t, f.got, 2)
	assert.Contains(t, f.got[1].Email, "Letters so far: 1\n")
}

func TestACauseReturnsOnlyAfterAQuietPeriod(t *testing.T) {
	f := start(t, "")
	for range 5 {
		f.fail(1, "no")
		f.Advance(5 * time.Hour)
	}
	require.Len(t, f.got, 1)
	f.Advance(time.Hour)
	f.fail(1, "no")
	require.Len(t, f.got, 2)
	assert.Contains(t, f.got[1].Subject, "Returning cause")
}

func TestConcurrentArchiversSendOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The latency makes every archiver read before any writes.
		stage := memstack.NewStage(&plan.Plan{}, memstack.Options{Output: io.Discard, Latency: 20 * time.Millisecond})
		sent := &topic{}
		stage.Deps.Topics = sent
		var archivers sync.WaitGroup
		for range 20 {
			archivers.Go(func() {
				n := notify.Notifier{Stage: "prod", Deps: stage.Deps}
				assert.NoError(t, n.Stored(memstack.NewProcess().Own(t.Context()), "orders", lettersOf(2)))
			})
		}
		archivers.Wait()
		assert.Len(t, sent.got, 2)
	})
}

func TestTheCapEndsWithOneNoticeAndLiftsAfterAnHour(t *testing.T) {
	f := start(t, "")
	for range 3 {
		require.NoError(t, f.notifier().Stored(t.Context(), "orders", lettersOf(12)))
	}
	require.Len(t, f.got, 11)
	assert.Contains(t, f.got[10].Subject, "Too many new causes")

	require.NoError(t, f.notifier().Stored(t.Context(), "other", lettersOf(1)))
	require.Len(t, f.got, 12, "each consumer has its own cap")

	f.Advance(time.Hour)
	require.NoError(t, f.notifier().Stored(t.Context(), "orders", lettersOf(12)))
	assert.Len(t, f.got, 14, "the two that were left out")
}

func TestAFailedPublishHoldsNoLetterAndIsSentLater(t *testing.T) {
	for name, later := range map[string]func(fixture){
		"with the next letter": func(f fixture) { f.fail(1, "no") },
		"with no letter":       func(f fixture) { require.NoError(f.t, f.notifier().SendUnsent(f.t.Context())) },
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, "")
			f.down = true
			f.fail(3, "no")
			letters, err := f.Letters()
			require.NoError(t, err)
			require.Len(t, letters, 3, "each is archived, and only once")

			f.down = false
			for range 2 {
				f.Advance(2 * time.Minute)
				later(f)
				require.Len(t, f.got, 1)
			}
			assert.Contains(t, f.got[0].Email, "Letters so far: 3\n")
		})
	}
}

func TestTheStageFileCanAddTheCausesText(t *testing.T) {
	f := start(t, "cause_text: true")
	f.fail(1, "the card was stolen")
	require.Len(t, f.got, 1)
	assert.Contains(t, f.got[0].Email, "Cause: the card was stolen\n")
}

func TestUsersTextStaysTextInACustomNotification(t *testing.T) {
	const markup = "` <!channel> @here\n# [a](https://example.com) www.example.org\u202e "
	f := start(t, "")
	n := f.notifier()
	n.CauseText = true
	odd := letter.Letter{CauseID: "a", Cause: markup + strings.Repeat("é", 9000), Failure: letter.Failure{ErrorType: markup, Code: markup}}
	usual := letter.Letter{CauseID: "b", Failure: letter.Failure{ErrorType: "*url.Error", Code: "HTTP 503"}}
	require.NoError(t, n.Stored(t.Context(), strings.Repeat("c", 60), []letter.Letter{odd, usual}))
	require.Len(t, f.got, 2)

	var chat struct {
		Version, Source string
		Content         struct{ TextType, Description string }
	}
	require.NoError(t, json.Unmarshal([]byte(f.got[0].Default), &chat))
	assert.Equal(t, []string{"1.0", "custom", "client-markdown"}, []string{chat.Version, chat.Source, chat.Content.TextType})
	assert.Less(t, len(chat.Content.Description), 8000)
	assert.Less(t, len(f.got[0].Subject), 100)
	facts, _, _ := strings.Cut(chat.Content.Description, "\n\n")
	for line := range strings.SplitSeq(facts, "\n") {
		assert.Regexp(t, "^- [A-Za-z ]+: `[^`]+`$", line)
	}
	for _, text := range []string{chat.Content.Description, f.got[0].Email} {
		assert.NotRegexp(t, `[<>@\x{202e}]|://|\.com|\.org`, text)
	}
	assert.Contains(t, f.got[1].Email, "Error type: *url.Error\nError code: HTTP 503\n")
}

func TestAnUnknownOutcomeIsToBeCheckedFirst(t *testing.T) {
	f := start(t, "")
	f.fail(1, noAnswer)
	require.Len(t, f.got, 1)
	for _, text := range []string{f.got[0].Email, f.got[0].Default} {
		assert.Regexp(t, `(?s)Check first.*--took-effect.*--rerun-unknown`, text)
		assert.NotContains(t, text, "Once it is fixed")
	}
}
