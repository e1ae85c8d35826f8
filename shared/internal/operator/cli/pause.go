package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/plan"
)

func (a *app) pauseCommand() *cobra.Command {
	return a.pauseVerb(true, &cobra.Command{
		Use:   "pause CONSUMER",
		Short: "Stop a consumer from taking messages",
		Long: `Stops a consumer by disabling its Lambda event source mappings, which can take a few
minutes. Running batches finish. Other messages wait and spend no attempts, but their
time to live keeps running. A deploy can undo a pause.

A long pause loses messages, because queues and topics delete old ones. The output gives
a deadline, but cannot know your broker's settings. By default, Kafka also forgets the
consumer's position after 7 days, and the whole topic then runs again.`,
		Example: `  siding pause orders --stage prod --note "payments are down"`,
	})
}

func (a *app) resumeCommand() *cobra.Command {
	return a.pauseVerb(false, &cobra.Command{
		Use:   "resume CONSUMER",
		Short: "Start a paused consumer, and stop holding messages for an outage",
		Long: `Starts a paused consumer again. It also stops holding messages for an outage, even if the
consumer was not paused. Each held message runs when its wait ends, and spends an
attempt if it fails.`,
		Example: `  siding resume orders --stage prod`,
	})
}

func (a *app) pauseVerb(paused bool, verb *cobra.Command) *cobra.Command {
	note := verb.Flags().String("note", "", "`TEXT` to record with your name and the time")
	verb.Args, verb.ValidArgsFunction = arguments(1, 1), a.completeConsumerFirst
	verb.RunE = func(verb *cobra.Command, args []string) error { return a.pause(verb.Context(), args[0], paused, *note) }
	return verb
}

func (a *app) pause(ctx context.Context, consumer string, paused bool, note string) error {
	if err := ops.CheckNote(note); err != nil {
		return usageError{err}
	}
	stage, err := ops.Open(ctx, a.target)
	if err != nil {
		return err
	}
	if _, err := stage.Consumer(consumer); err != nil {
		return err
	}
	a.notef("Waiting for Lambda to change the mappings of %s.", consumer)
	stage.OnBusy = func(m ops.Mapping) {
		a.notef("Lambda cannot change the mapping of %s yet (it is %s). Trying again for up to %s.",
			oneLine(m.Source), oneLine(m.State), plan.FormatDuration(ops.MappingTimeout))
	}
	p, err := stage.SetPaused(ctx, consumer, paused, note)
	if err != nil {
		return err
	}
	text := describePause(stage, consumer, p)
	var backAt time.Time
	if !paused {
		if backAt, err = stage.EndHolding(ctx, consumer); err != nil {
			return fmt.Errorf("the mappings are on, but run this again: %w", err)
		}
	}
	if !backAt.IsZero() {
		text += fmt.Sprintf("  Its messages are no longer held. The last will be back by %s, and each spends an attempt if it fails.\n", timestamp(backAt))
	}
	mappings := newMappingTable()
	mappings.add(consumer, p.Mappings)
	err = report(a, text+"\n"+mappings.String(), struct {
		Consumer string `json:"consumer"`
		ops.Pause
		BrakeReleased bool      `json:"brake_released,omitempty"`
		BackAt        time.Time `json:"back_at,omitzero"`
	}{consumer, p, !backAt.IsZero(), backAt})
	// A failing mapping is no error here, as its last result may date from before the pause.
	if err == nil && !paused && p.Health == ops.HealthMissing {
		return fmt.Errorf("%s lacks an event source mapping, so it is not fully resumed", consumer)
	}
	return err
}

// mappingTable lists event source mappings.
type mappingTable struct{ table }

func newMappingTable() *mappingTable {
	t := &mappingTable{}
	t.row("CONSUMER", "MAPPING", "HEALTH", "STATE", "LAST RESULT")
	return t
}

func (t *mappingTable) add(consumer string, mappings []ops.Mapping) {
	for _, m := range mappings {
		state := cmp.Or(m.State, "-")
		if m.Health == ops.HealthChanging && !m.ModifiedAt.IsZero() {
			state += " since " + timestamp(m.ModifiedAt)
		}
		if reason := m.LambdaReason(); reason != "" {
			state += " (" + reason + ")"
		}
		t.row(consumer, m.Source, m.Health, state, cmp.Or(m.LastResult, "-"))
	}
}

// describePause says whether a consumer is taking messages, and what to do if it is not.
func describePause(stage *ops.Stage, consumer string, p ops.Pause) string {
	text := consumer + " " + p.Health.Explain() + "\n"
	if a := p.Action; a != nil && (p.Paused || p.Undone) {
		if p.Health == ops.HealthPaused {
			text = consumer
		} else {
			text += "  It"
		}
		if text += fmt.Sprintf(" was paused at %s by %s", timestamp(a.At), oneLine(a.By)); a.Note != "" {
			text += ": " + oneLine(a.Note)
		}
		text += "\n"
	}
	if p.Undone {
		text += "  That pause no longer holds: a mapping is enabled, as after a deploy. Run `siding pause` again, or `siding resume` to end it.\n"
	}
	if !p.Paused {
		return text
	}
	text += "  " + p.Deadline(timestamp) + "\n"
	if c, _ := stage.Consumer(consumer); c.OnBroker() && p.GivesUpSeconds == 0 {
		text += "  Its source's own retention, which may be shorter, is set on the broker.\n"
	}
	return text
}
