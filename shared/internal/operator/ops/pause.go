package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// ErrPaused means that a consumer would not run what was sent to it.
var ErrPaused = errors.New("is paused")

// MappingTimeout is the longest that SetPaused waits for Lambda. A broker's mapping takes
// a minute or two to change state.
const MappingTimeout = 5 * time.Minute

// kafkaOffsetRetention is how long Kafka, by default, keeps the offsets of a group that
// has no members. A paused consumer's group has none.
const kafkaOffsetRetention = 7 * 24 * time.Hour

// Pause says whether a consumer is taking messages.
type Pause struct {
	// Paused is true if any of its mappings is off, whoever turned it off.
	Paused bool `json:"paused"`
	// Health is the worst health among its mappings.
	Health   Health    `json:"health"`
	Mappings []Mapping `json:"mappings"`
	// Action is the last pause, or nil if a resume followed it. When SetPaused resumes a consumer, Action is that resume.
	Action *Action `json:"pause_action,omitempty"`
	// Undone is true if a mapping has been enabled since that pause, as a deploy may do.
	Undone bool `json:"pause_undone,omitempty"`
	// RetentionSeconds is the shortest retention of the consumer's SQS queues, stream and Kafka
	// offsets. A broker's retention of messages is not known.
	RetentionSeconds int64 `json:"retention_seconds,omitempty"`
	// OfOffsets is true if RetentionSeconds is Kafka's offset retention.
	OfOffsets bool `json:"retention_of_offsets,omitempty"`
	// GivesUpSeconds is the age at which Lambda gives up on a record. It is set only if RetentionSeconds is the
	// retention of a Kinesis or DynamoDB stream.
	GivesUpSeconds int64 `json:"gives_up_seconds,omitempty"`
	// DeletesBy is the time of the pause plus RetentionSeconds. A message that was already waiting at the pause is deleted sooner.
	DeletesBy time.Time `json:"deletes_by,omitzero"`
}

// Deadline says when a paused consumer starts to lose messages. clock formats a time.
func (p Pause) Deadline(clock func(time.Time) string) string {
	retention, when := plan.FormatDuration(time.Duration(p.RetentionSeconds)*time.Second), "after that long"
	if !p.DeletesBy.IsZero() {
		when = fromNow(p.DeletesBy) + ", at " + clock(p.DeletesBy)
	}
	if p.OfOffsets {
		return fmt.Sprintf("Kafka keeps an idle group's offsets for %s by default: it forgets them %s, and the whole topic then runs again.", retention, when)
	}
	if p.GivesUpSeconds > 0 {
		return fmt.Sprintf("Its stream's retention is %s: it starts deleting unread records %s, or sooner if it was behind. On resume, Lambda gives up on those over %s old.",
			retention, when, plan.FormatDuration(time.Duration(p.GivesUpSeconds)*time.Second))
	}
	return fmt.Sprintf("Its queues' retention is %s: SQS starts deleting messages %s, or sooner for any that were already waiting.", retention, when)
}

func fromNow(t time.Time) string {
	left := time.Until(t).Round(time.Minute)
	if left <= 0 {
		return "by now"
	}
	if left > 3*time.Hour {
		left = left.Truncate(time.Hour)
	}
	return "in " + plan.FormatDuration(left)
}

// SetPaused disables or enables all of a consumer's event source mappings, and waits
// until Lambda has done so. The archiver and the timer keep running, so letters are
// still archived and delayed messages still reach the retry queue.
func (s *Stage) SetPaused(ctx context.Context, consumer string, paused bool, note string) (Pause, error) {
	c, err := s.Consumer(consumer)
	if err = errors.Join(err, s.refuseAdopted(consumer), CheckNote(note)); err != nil {
		return Pause{}, err
	}
	by, err := s.Operator(ctx)
	if err != nil {
		return Pause{}, err
	}
	action := &Action{Kind: ledger.ActionResume, By: by, Note: note}
	if paused {
		action.Kind = ledger.ActionPause
	}
	// The action is recorded as soon as a mapping changes, so that an interrupted wait
	// leaves a record. A ledger outage does not stop the other mappings from changing.
	var ledgerErr error
	record := func() {
		if action.At.IsZero() {
			action.At = time.Now().UTC()
			ledgerErr = s.ledgerOf(c.Name).LogPause(ctx, *action)
		}
	}
	mappings, err := s.switchMappings(ctx, c, !paused, record)
	if err == nil && action.At.IsZero() {
		// No mapping needed a change, but the ledger's last action may not match the mappings' state.
		var last *Action
		if last, ledgerErr = s.lastPause(ctx, c); ledgerErr == nil && paused != (last != nil) {
			record()
		} else {
			action = last
		}
	}
	if ledgerErr != nil {
		err = errors.Join(err, fmt.Errorf("the change to %s is not on record, so run this again: %w", c.Name, ledgerErr))
	}
	if err != nil {
		return Pause{}, err
	}
	return pauseOf(c, mappings, action), nil
}

// switchMappings enables or disables c's mappings, and returns them once all have changed.
// It calls changed whenever Lambda has accepted an update.
func (s *Stage) switchMappings(ctx context.Context, c settings.DeployedConsumer, enable bool, changed func()) ([]Mapping, error) {
	wanted, underWay := stateDisabled, stateDisabling
	if enable {
		wanted, underWay = stateEnabled, stateEnabling
	}
	updated, reported := map[string]bool{}, map[string]bool{}
	for began := s.clock.Now(); ; {
		mappings, err := s.mappings(ctx, c)
		if err != nil {
			return nil, err
		}
		late := slices.DeleteFunc(slices.Clone(mappings), func(m Mapping) bool { return m.UUID == "" || m.State == wanted })
		if len(late) == 0 {
			return mappings, nil
		}
		for _, m := range late {
			if m.State == underWay {
				continue
			}
			accepted, updateErr := s.updateMapping(ctx, m, enable)
			switch {
			case updateErr != nil:
				err = cmp.Or(err, fmt.Errorf("change the mapping of %s, which is %s; run this again to finish: %w", m.Source, m.State, updateErr))
			case accepted:
				updated[m.UUID] = true
			case !updated[m.UUID] && !reported[m.UUID] && s.OnBusy != nil:
				reported[m.UUID] = true
				s.OnBusy(m)
			}
		}
		if len(updated) > 0 {
			changed()
		}
		waited := s.clock.Now().Sub(began)
		if m := late[0]; err == nil && waited > MappingTimeout {
			err = fmt.Errorf("the mapping of %s is still %s after %s: see `siding status --stage %s`, and run this again", m.Source, m.State, MappingTimeout, s.Name)
		}
		if err == nil {
			err = s.clock.Sleep(ctx, min(100*time.Millisecond+waited/4, 5*time.Second))
		}
		if err != nil {
			return nil, err
		}
	}
}

// updateMapping asks Lambda to enable or disable m. It returns false if Lambda is busy
// creating, updating or deleting it.
func (s *Stage) updateMapping(ctx context.Context, m Mapping, enable bool) (accepted bool, err error) {
	if slices.Contains([]string{"Creating", "Updating", "Deleting"}, m.State) {
		return false, nil
	}
	_, err = s.lambda.UpdateEventSourceMapping(ctx, &lambda.UpdateEventSourceMappingInput{UUID: &m.UUID, Enabled: &enable})
	if _, busy := errors.AsType[*types.ResourceInUseException](err); busy {
		return false, nil
	}
	return err == nil, err
}

// PauseOf reports whether a consumer is taking messages.
func (s *Stage) PauseOf(ctx context.Context, consumer string) (Pause, error) {
	c, err := s.Consumer(consumer)
	if err != nil {
		return Pause{}, err
	}
	mappings, err := s.mappings(ctx, c)
	if err != nil {
		return Pause{}, err
	}
	if c.Adopted {
		return adoptedHealth(c, mappings), nil
	}
	last, err := s.lastPause(ctx, c)
	// Only the health of a mapping that is off depends on the ledger.
	if err != nil && slices.ContainsFunc(mappings, Mapping.isOff) {
		return Pause{}, err
	}
	return pauseOf(c, mappings, last), nil
}

// lastPause returns c's last recorded pause, or nil if there is none or a resume followed it.
func (s *Stage) lastPause(ctx context.Context, c settings.DeployedConsumer) (*Action, error) {
	log, err := s.ledgerOf(c.Name).Pauses(ctx)
	if err != nil || len(log) == 0 || log[len(log)-1].Kind != ledger.ActionPause {
		return nil, err
	}
	return &log[len(log)-1], nil
}

// pauseOf describes c's pause state, given its mappings and the last recorded action, which may be nil.
func pauseOf(c settings.DeployedConsumer, mappings []Mapping, action *Action) Pause {
	p := Pause{Paused: slices.ContainsFunc(mappings, Mapping.isOff), Mappings: mappings, Action: action}
	onRecord := action != nil && action.Kind == ledger.ActionPause
	for i, m := range mappings {
		mappings[i].Health = m.health(onRecord)
		p.Undone = p.Undone || (onRecord && (m.State == stateEnabled || m.State == stateEnabling))
	}
	if p.Health = healthOf(mappings); !p.Paused {
		return p
	}
	retention := c.Queues.Retry.Retention
	for _, source := range sourcesOf(c) {
		retention = min(retention, source.Retention)
	}
	if p.OfOffsets = c.Kafka != nil && kafkaOffsetRetention < retention; p.OfOffsets {
		retention = kafkaOffsetRetention
	}
	if c.Stream != nil && c.Stream.Retention < retention {
		retention, p.GivesUpSeconds = c.Stream.Retention, int64(c.Stream.MaxAge.Seconds())
	}
	if p.RetentionSeconds = int64(retention.Seconds()); onRecord {
		p.DeletesBy = action.At.Add(retention)
	}
	return p
}
