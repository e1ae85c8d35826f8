package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/siding-dlq/siding/shared/settings"
)

// Health says whether a mapping, or a whole consumer, is taking messages.
type Health string

// The kinds of Health.
const (
	// HealthRunning means enabled, with no problem reported.
	HealthRunning Health = "running"
	// HealthPaused means disabled by `siding pause`.
	HealthPaused Health = "paused"
	// HealthPartlyPaused means that a consumer has both paused and running mappings.
	HealthPartlyPaused Health = "partly-paused"
	// HealthChanging means in any state other than Enabled and Disabled.
	HealthChanging Health = "changing"
	// HealthFailing means enabled, with a problem that Lambda reports.
	HealthFailing Health = "failing"
	// HealthDisabled means disabled by something other than `siding pause`.
	HealthDisabled Health = "disabled"
	// HealthMissing means that Lambda has no mapping for a queue or topic of the consumer.
	HealthMissing Health = "missing"
)

// Explain returns what h means and what to do, as words that follow a consumer's name.
func (h Health) Explain() string {
	return map[Health]string{
		HealthRunning:      "is running.",
		HealthPaused:       "is paused.",
		HealthPartlyPaused: "is only partly paused, and still takes some messages.",
		HealthChanging:     "has a mapping that Lambda is still changing, which should take no more than a few minutes.",
		HealthFailing:      "has a mapping for which Lambda reports a problem, so it may not be getting messages.",
		HealthDisabled:     "has a mapping that is disabled, and not by a pause. Find out why, then resume it.",
		HealthMissing:      "has a queue or topic with no mapping, so nothing reads it. Check the stack for a failed deploy or for drift.",
	}[h]
}

// The states of a mapping that Siding acts on, as Lambda spells them.
const (
	stateEnabled   = "Enabled"
	stateEnabling  = "Enabling"
	stateDisabled  = "Disabled"
	stateDisabling = "Disabling"
)

// Mapping is an event source mapping that a consumer has, or should have. Its strings
// come from AWS, so escape them for display.
type Mapping struct {
	// Source is the name of the queue or topic that it reads.
	Source string `json:"source"`
	Health Health `json:"health"`
	// The remaining fields are as Lambda reports them, and are empty for a missing mapping.
	UUID       string    `json:"uuid,omitempty"`
	State      string    `json:"state,omitempty"`
	Reason     string    `json:"state_reason,omitempty"`
	LastResult string    `json:"last_result,omitempty"`
	ModifiedAt time.Time `json:"modified_at,omitzero"`
}

// LambdaReason returns why Lambda changed the mapping's state, or "" if a user changed it.
func (m Mapping) LambdaReason() string {
	if strings.HasPrefix(strings.ToLower(m.Reason), "user") { // "USER_INITIATED" or "User action"
		return ""
	}
	return m.Reason
}

func (m Mapping) isOff() bool { return m.State == stateDisabled || m.State == stateDisabling }

// health returns m's health. onRecord is true if the consumer's last recorded action is a pause.
func (m Mapping) health(onRecord bool) Health {
	// AWS does not list the possible results, so treat any result that is not known to be good as a problem.
	good := slices.Contains([]string{"", "ok", "no records processed"}, strings.ToLower(m.LastResult))
	switch {
	case m.UUID == "":
		return HealthMissing
	case m.State == stateDisabled && onRecord && m.LambdaReason() == "":
		return HealthPaused
	case m.State == stateDisabled:
		return HealthDisabled
	case m.State != stateEnabled:
		return HealthChanging
	case !good || strings.HasPrefix(m.Reason, "PROBLEM"):
		return HealthFailing
	default:
		return HealthRunning
	}
}

// healthOf returns a consumer's health, which is the worst health among its mappings.
func healthOf(mappings []Mapping) Health {
	has := func(h Health) bool {
		return slices.ContainsFunc(mappings, func(m Mapping) bool { return m.Health == h })
	}
	for _, h := range []Health{HealthMissing, HealthDisabled, HealthFailing, HealthChanging} {
		if has(h) {
			return h
		}
	}
	switch {
	case !has(HealthPaused):
		return HealthRunning
	case has(HealthRunning):
		return HealthPartlyPaused
	default:
		return HealthPaused
	}
}

// listAttempts is above the SDK's default because Status lists every consumer's mappings
// at once, and Lambda throttles such calls at 15 a second.
const listAttempts = 6

// mappings returns the mappings of c's function. For an adopted DLQ, that function is the archiver. It adds an
// entry with no UUID for each queue or topic that lacks a mapping. The result is sorted by source, and Health is
// not set.
func (s *Stage) mappings(ctx context.Context, c settings.DeployedConsumer) (all []Mapping, err error) {
	in := &lambda.ListEventSourceMappingsInput{FunctionName: &c.Function}
	for pages := lambda.NewListEventSourceMappingsPaginator(s.lambda, in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx, func(o *lambda.Options) { o.RetryMaxAttempts = listAttempts })
		if err != nil {
			return nil, fmt.Errorf("list the event source mappings of %s: %w", c.Function, err)
		}
		for _, m := range page.EventSourceMappings {
			all = append(all, mappingOf(m))
		}
	}
	for _, source := range mappedSources(c) {
		if !slices.ContainsFunc(all, func(m Mapping) bool { return m.Source == source }) {
			all = append(all, Mapping{Source: source})
		}
	}
	slices.SortStableFunc(all, func(a, b Mapping) int { return cmp.Compare(a.Source, b.Source) })
	return all, nil
}

func mappingOf(m types.EventSourceMappingConfiguration) Mapping {
	return Mapping{
		Source: cmp.Or(strings.Join(m.Topics, ","), strings.Join(m.Queues, ","), settings.ResourceOf(aws.ToString(m.EventSourceArn))),
		UUID:   aws.ToString(m.UUID), State: aws.ToString(m.State), Reason: aws.ToString(m.StateTransitionReason),
		LastResult: aws.ToString(m.LastProcessingResult), ModifiedAt: aws.ToTime(m.LastModified),
	}
}

// mappedSources returns the names of the queues and topics that c's function should read.
func mappedSources(c settings.DeployedConsumer) (names []string) {
	if c.Adopted {
		return nil
	}
	for _, queue := range append(sourcesOf(c), c.Queues.Retry) {
		names = append(names, settings.QueueNameOf(queue.ARN))
	}
	if c.OnBroker() {
		names = append(names, brokers[c.Source()].name(c))
	}
	return names
}
