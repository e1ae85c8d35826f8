package cli

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/internal/emulate/mappings"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/settings"
)

// scripted is a planted stage with one consumer, whose mappings have no pollers.
type scripted struct {
	planted
	url           string
	consumer      settings.DeployedConsumer
	source, retry *mappings.Mapping
	// busyFor counts down requests about mappings. At zero, both report their real states.
	busyFor atomic.Int32
}

func plantScripted(t *testing.T, name string, kafka *settings.KafkaTopic) *scripted {
	s, lambda := &scripted{planted: plantStage(t, name)}, mappings.New(time.Now)
	queue := func(suffix string) settings.Queue {
		q := s.queue(suffix, 0)
		q.Retention = 14 * 24 * time.Hour
		return q
	}
	c := settings.DeployedConsumer{Name: name, Function: name, Archived: true, Kafka: kafka}
	c.Queues.Retry, c.Queues.DLQ = queue("-retry"), queue("-dlq")
	if kafka == nil {
		c.Queues.Source = queue("-source")
		s.source = lambda.Add(mappings.Config{FunctionArn: name, EventSourceArn: c.Queues.Source.ARN})
	} else {
		s.source = lambda.Add(mappings.Config{FunctionArn: name, Topics: []string{kafka.Topic}})
	}
	s.retry, s.consumer = lambda.Add(mappings.Config{FunctionArn: name, EventSourceArn: c.Queues.Retry.ARN}), c
	s.parameter(settings.ConsumerParameter(name, name), c)

	proxy := testtool.Forward(t, endpoint)
	s.url = testtool.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, mappings.Path) {
			proxy.ServeHTTP(w, r)
			return
		}
		if s.busyFor.Add(-1) == 0 {
			s.source.Report(mappings.Status{})
			s.retry.Report(mappings.Status{})
		}
		lambda.ServeHTTP(w, r)
	})
	return s
}

func (s *scripted) run(args ...string) result {
	return s.planted.run(append(args, "--endpoint", s.url)...)
}

// status checks the consumer's health in both forms, and returns the text.
func (s *scripted) status(health string) string {
	s.t.Helper()
	assert.Contains(s.t, s.run("status", "--json").done(s.t), `"health":"`+health+`","mappings":[`)
	text := s.run("status").done(s.t)
	assert.Regexp(s.t, `^.*HEALTH\n.* `+health+`\n`, text)
	return text
}

func TestAMappingThatIsNotWorkingNeverLooksHealthy(t *testing.T) {
	t.Parallel()
	s := plantScripted(t, "health", nil)
	for _, c := range []struct{ state, reason, result, health, row string }{
		{"Enabled", "USER_INITIATED", "", "running", "Enabled +-"},
		{"Enabled", "User action", "No records processed", "running", "Enabled +No records processed"},
		{"Enabled", "", "PROBLEM: Connection error", "failing", "Enabled +PROBLEM: Connection error"},
		{"Enabled", "PROBLEM: no access", "OK", "failing", `Enabled \(PROBLEM: no access\) +OK`},
		{"Enabled", "", "odd\x1b[2J\nnews", "failing", "Enabled +odd.*news"},
		{"Disabled", "USER_INITIATED", "OK", "disabled", "Disabled +OK"},
		{"Creating", "", "", "changing", `Creating since \S+ +-`},
		{"Enabling", "", "", "changing", `Enabling since \S+ +-`},
		{"Deleting", "", "", "changing", `Deleting since \S+ +-`},
	} {
		s.source.Report(mappings.Status{State: c.state, StateTransitionReason: c.reason, LastProcessingResult: c.result})
		text := s.status(c.health)
		assert.Regexp(t, `\nhealth +health-source +`+c.health+` +`+c.row+`\n`, text)
		assert.NotContains(t, text, "\x1b")
	}
	s.source.Report(mappings.Status{})
	s.consumer.Queues.Levels = map[string]settings.Queue{"urgent": s.queue("-urgent", 0)}
	s.parameter(settings.ConsumerParameter(s.name, s.name), s.consumer)
	assert.Regexp(t, `health-urgent +missing`, s.status("missing"))
	r := s.run("resume", s.name)
	assert.Equal(t, exitFailed, r.status)
	assert.NotContains(t, r.stdout, "is running")
}

func TestStatusAfterSomethingElseChangesAPausedMapping(t *testing.T) {
	t.Parallel()
	const undone = "That pause no longer holds"
	s := plantScripted(t, "redeployed", nil)
	s.run("pause", s.name, "--note", "bad build").done(t)
	assert.NotContains(t, s.status("paused"), undone)

	s.source.Disable("Lambda initiated")
	assert.Contains(t, s.status("disabled"), "Disabled (Lambda initiated)")
	s.source.Deploy(0)
	assert.Contains(t, s.status("partly-paused"), undone)
	s.retry.Deploy(0)
	assert.Regexp(t, `is running.\n  It was paused at .*: bad build\n  `+undone, s.status("running"))

	s.run("resume", s.name).done(t)
	assert.NotContains(t, s.status("running"), "pause")
	s.retry.Disable("USER_INITIATED")
	assert.NotContains(t, s.status("disabled"), "bad build")
}

func TestPauseAndResumeWaitForABusyMapping(t *testing.T) {
	t.Parallel()
	s := plantScripted(t, "busy", nil)
	for _, step := range [][3]string{{"pause", "paused", mappings.Enabling}, {"resume", "running", mappings.Disabling}} {
		s.source.Report(mappings.Status{State: mappings.Updating})
		s.retry.Report(mappings.Status{State: step[2]})
		s.busyFor.Store(5)
		r := s.run(step[0], s.name)
		r.done(t)
		assert.Equal(t, 2, strings.Count(r.stderr, "Trying again for up to 5m"), r.stderr)
		assert.Contains(t, r.stderr, "busy-source yet (it is Updating)")
		s.status(step[1])
	}
}

func TestAKafkaPauseWarnsOfOffsetsAndResumeOfAProblem(t *testing.T) {
	t.Parallel()
	s := plantScripted(t, "offsets", &settings.KafkaTopic{Topic: "orders"})
	text := s.run("pause", s.name).done(t)
	assert.Contains(t, text, "offsets for 7d")
	assert.NotContains(t, text, "14d")
	assert.Contains(t, s.run("pause", s.name, "--json").done(t), `"retention_seconds":604800,`)

	s.source.Report(mappings.Status{LastProcessingResult: "PROBLEM: SASL authentication failed"})
	text = s.run("resume", s.name).done(t)
	assert.Regexp(t, `orders +failing +Enabled +PROBLEM: SASL authentication failed`, text)
	assert.NotContains(t, text, "is running")
}

func TestStatusShowsTheRestWhenAQueueCannotBeRead(t *testing.T) {
	t.Parallel()
	s := plantScripted(t, "unreadable", nil)
	broken := s.consumer
	broken.Name, broken.Queues.DLQ.URL = "broken", broken.Queues.DLQ.URL+"-gone"
	s.parameter(settings.ConsumerParameter(s.name, broken.Name), broken)
	r := s.run("status")
	assert.Equal(t, exitFailed, r.status)
	assert.Regexp(t, `\nbroken( +\?){4} +0 +running\nunreadable( +0){5} +running\n`, r.stdout)
	assert.Contains(t, r.stderr, "count the messages in unreadable-dlq")
	assert.Contains(t, s.run("status", "--json").stdout, `"queues_unknown":"count the messages`)
}
