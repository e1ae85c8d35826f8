package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/settings"
)

// ErrPaused means that a consumer would not run what was sent to it.
var ErrPaused = errors.New("is paused")

// Pause says whether a consumer is taking messages.
type Pause struct {
	// Paused is true if any of its mappings is off, whoever turned it off.
	Paused bool `json:"paused"`
	// Action is the pause or resume that led to this state, if Siding did it.
	Action *Action `json:"pause_action,omitempty"`
	// RetentionSeconds is the shortest retention of the consumer's SQS queues. A broker's
	// retention is not known.
	RetentionSeconds int64 `json:"retention_seconds,omitempty"`
	// DeletesBy is when SQS deletes a message that arrived as the pause began. Older
	// messages are deleted sooner.
	DeletesBy time.Time `json:"deletes_by,omitzero"`
}

// SetPaused disables or enables all of a consumer's event source mappings, and waits
// until Lambda has done so. The archiver and the timer keep running, so letters are
// still archived and delayed messages still reach the retry queue.
func (s *Stage) SetPaused(ctx context.Context, consumer string, paused bool, note string) (Pause, error) {
	c, err := s.Consumer(consumer)
	if err = errors.Join(err, CheckNote(note)); err != nil {
		return Pause{}, err
	}
	by, err := s.Operator(ctx)
	if err != nil {
		return Pause{}, err
	}
	mappings, err := s.mappings(ctx, c)
	if err != nil {
		return Pause{}, err
	}
	if len(mappings) == 0 {
		return Pause{}, fmt.Errorf("function %s has no event source mapping: deploy the stage again", c.Function)
	}
	changed := false
	for _, m := range mappings {
		if isOff(m) == paused && !isChanging(m) {
			continue
		}
		changed = true
		if _, err := s.lambda.UpdateEventSourceMapping(ctx, &lambda.UpdateEventSourceMappingInput{UUID: m.UUID, Enabled: aws.Bool(!paused)}); err != nil {
			return Pause{}, fmt.Errorf("change mapping %s of %s, which is %s; run this again to finish: %w", aws.ToString(m.UUID), c.Name, aws.ToString(m.State), err)
		}
	}
	// Record the action after changing the mappings, so that a ledger outage cannot prevent a pause.
	p, err := s.describePause(ctx, c, paused)
	if err == nil && (changed || (paused && p.Action == nil)) {
		action := Action{Kind: pauseKind(paused), By: by, At: time.Now().UTC(), Note: note}
		p, err = pauseOf(c, paused, &action), s.ledgerOf(c.Name).LogPause(ctx, action)
	}
	if err != nil {
		return p, fmt.Errorf("the %s of %s is under way, but is not on record: %w", pauseKind(paused), c.Name, err)
	}
	return p, s.awaitMappings(ctx, c, paused)
}

// mappingTimeout is the longest wait for a mapping to change state. A broker's mapping
// takes a minute or two.
const mappingTimeout = 5 * time.Minute

func (s *Stage) awaitMappings(ctx context.Context, c settings.DeployedConsumer, paused bool) error {
	wanted := "Enabled"
	if paused {
		wanted = "Disabled"
	}
	for began := time.Now(); ; {
		mappings, err := s.mappings(ctx, c)
		late := slices.IndexFunc(mappings, func(m mapping) bool { return aws.ToString(m.State) != wanted })
		if err != nil || late < 0 {
			return err
		}
		waited := time.Since(began)
		if m := mappings[late]; waited > mappingTimeout {
			return fmt.Errorf("mapping %s of %s is still %s after %s: run this again", aws.ToString(m.UUID), c.Name, aws.ToString(m.State), mappingTimeout)
		}
		if err := (replay.SystemClock{}).Sleep(ctx, min(100*time.Millisecond+waited/4, 5*time.Second)); err != nil {
			return err
		}
	}
}

// PauseOf reports whether a consumer is paused.
func (s *Stage) PauseOf(ctx context.Context, consumer string) (Pause, error) {
	c, err := s.Consumer(consumer)
	if err != nil {
		return Pause{}, err
	}
	mappings, err := s.mappings(ctx, c)
	if err != nil || !slices.ContainsFunc(mappings, isOff) {
		return Pause{}, err
	}
	return s.describePause(ctx, c, true)
}

func (s *Stage) describePause(ctx context.Context, c settings.DeployedConsumer, paused bool) (Pause, error) {
	log, err := s.ledgerOf(c.Name).Pauses(ctx)
	if len(log) > 0 && log[len(log)-1].Kind == pauseKind(paused) {
		return pauseOf(c, paused, &log[len(log)-1]), err
	}
	return pauseOf(c, paused, nil), err
}

func pauseOf(c settings.DeployedConsumer, paused bool, action *Action) Pause {
	p := Pause{Paused: paused, Action: action}
	if !paused {
		return p
	}
	retention := c.Queues.Retry.Retention
	for _, source := range sourcesOf(c) {
		retention = min(retention, source.Retention)
	}
	if p.RetentionSeconds = int64(retention.Seconds()); action != nil {
		p.DeletesBy = action.At.Add(retention)
	}
	return p
}

func pauseKind(paused bool) ledger.ActionKind {
	if paused {
		return ledger.ActionPause
	}
	return ledger.ActionResume
}

// checkRunning fails with ErrPaused if nothing reads the consumer's retry queue.
func (s *Stage) checkRunning(ctx context.Context, consumer string) error {
	c, err := s.Consumer(consumer)
	if err != nil {
		return err
	}
	mappings, err := s.mappings(ctx, c)
	for _, m := range mappings {
		if isOff(m) && aws.ToString(m.EventSourceArn) == c.Queues.Retry.ARN {
			return fmt.Errorf("%s %w, so it would not run a replay: run `siding resume %s --stage %s` first", c.Name, ErrPaused, c.Name, s.Name)
		}
	}
	return err
}

type mapping = types.EventSourceMappingConfiguration

func isOff(m mapping) bool {
	state := aws.ToString(m.State)
	return state == "Disabled" || state == "Disabling"
}

// isChanging reports whether m is in a state that could end as either enabled or disabled.
func isChanging(m mapping) bool {
	state := aws.ToString(m.State)
	return state == "Creating" || state == "Updating"
}

func (s *Stage) mappings(ctx context.Context, c settings.DeployedConsumer) (all []mapping, err error) {
	in := &lambda.ListEventSourceMappingsInput{FunctionName: &c.Function}
	for pages := lambda.NewListEventSourceMappingsPaginator(s.lambda, in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("list the event source mappings of %s: %w", c.Function, err)
		}
		all = append(all, page.EventSourceMappings...)
	}
	return all, nil
}
