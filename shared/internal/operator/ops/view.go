package ops

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/manifest"
	"github.com/siding-dlq/siding/shared/internal/operator/mask"
	"github.com/siding-dlq/siding/shared/internal/redact"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// View reads a stage's letters for a person. It masks what the stage file names, unless Reveal is set.
type View struct {
	Stage  *Stage
	Reveal bool
	// OnPartial, if set, is called when Groups leaves out the newest letters. See StoredOnlyNote.
	OnPartial func()
}

// View returns a view of the stage's letters.
func (s *Stage) View(reveal bool) View { return View{Stage: s, Reveal: reveal} }

// ReloadMasks reads the stage's settings again, for a program that outlives a deploy. From then
// on, views apply the masks that are deployed now, as well as those that the stage was opened with.
func (s *Stage) ReloadMasks(ctx context.Context) error {
	if s.reloaded == nil {
		return nil
	}
	now, err := manifest.Read(ctx, s.aws, s.Name)
	if err == nil {
		s.reloaded.Store(&now.Consumers)
	}
	return err
}

// consumers returns each consumer as it was when the stage was opened, and as it was last reloaded.
func (v View) consumers() []settings.DeployedConsumer {
	if reloaded := v.Stage.reloaded; reloaded != nil && reloaded.Load() != nil {
		return slices.Concat(v.Stage.Consumers, *reloaded.Load())
	}
	return v.Stage.Consumers
}

// maskOf returns the combined masks of the given consumers. If one of them has been removed from the stage, it returns the masks
// of all consumers.
func (v View) maskOf(consumers ...string) (m settings.Mask) {
	if v.Reveal {
		return m
	}
	known := v.consumers()
	removed := slices.ContainsFunc(consumers, func(name string) bool {
		return !slices.ContainsFunc(known, func(c settings.DeployedConsumer) bool { return c.Name == name })
	})
	for _, c := range known {
		if removed || slices.Contains(consumers, c.Name) {
			m.Fields, m.Attributes = append(m.Fields, c.Mask.Fields...), append(m.Attributes, c.Mask.Attributes...)
		}
	}
	return m
}

// withUpstream returns a consumer's name, followed by the names of the masked consumers whose letters can reach it.
func (v View) withUpstream(consumer string) []string {
	names := []string{consumer}
	for _, c := range v.consumers() {
		if c.Name == consumer {
			names = append(names, c.MasksFrom...)
		}
	}
	return names
}

// masks reports whether any message of a consumer may have something to mask.
func (v View) masks(consumer string) bool { return !v.maskOf(v.withUpstream(consumer)...).IsZero() }

// Masks returns the masks of all the stage's consumers, together.
func (v View) Masks() settings.Mask { return v.maskOf("") } // no consumer has that name

// MasksAny reports whether any of the stage's letters may have something to mask.
func (v View) MasksAny() bool { return !v.Masks().IsZero() }

// MasksVersion returns a text that changes when any consumer's masks do.
func (v View) MasksVersion() string {
	var masks []string
	for _, c := range v.consumers() {
		if m := v.maskOf(v.withUpstream(c.Name)...); !m.IsZero() {
			masks = append(masks, fmt.Sprint(c.Name, distinct(m.Fields), distinct(m.Attributes)))
		}
	}
	return fmt.Sprint(distinct(masks))
}

func distinct(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

// MaskBody masks an edited body with the masks of every consumer.
func (v View) MaskBody(body string) string {
	masked, _ := mask.Letter(letter.Letter{Message: message.Message{Body: body}}, v.Masks())
	return masked.Message.Body
}

// maskWhole masks all of a text if the consumer has any mask. Use it when the text may quote a message that cannot be read.
func (v View) maskWhole(consumer, text string) string {
	if text != "" && v.masks(consumer) {
		return redact.Mark
	}
	return text
}

// maskFor returns the masks that apply to a letter. A dead-letter handler's letter also gets the masks of the consumers that it
// may have come through.
func (v View) maskFor(l Letter) settings.Mask {
	consumers := []string{l.Consumer}
	if from := l.Message.Origin.DeadLetter.Consumer; from != "" {
		consumers = append(consumers, v.withUpstream(from)...)
	}
	return v.maskOf(consumers...)
}

// Mask returns a letter as it may be shown, and reports whether anything was hidden.
func (v View) Mask(l Letter) (_ Letter, masked bool) {
	l.Actions, l.Outcomes = slices.Clone(l.Actions), slices.Clone(l.Outcomes)
	related := []*string{&l.StatusDetail}
	for i := range l.Actions {
		related = append(related, &l.Actions[i].Note)
	}
	for i, o := range l.Outcomes {
		if o.ID != l.ID { // an edited copy's cause may quote values that this letter lacks
			l.Outcomes[i].Cause = v.maskWhole(l.Consumer, o.Cause)
		}
		related = append(related, &l.Outcomes[i].Cause)
	}
	l.Letter, masked = mask.Letter(l.Letter, v.maskFor(l), related...)
	return l, masked
}

func (v View) summaryOf(l Letter, fields ...Field) Summary {
	var values map[string]json.RawMessage
	if len(fields) == 0 {
		l, _ = v.Mask(l)
	} else {
		shown, c := v.mayShow(l)
		l, values = shown, c.valuesOf(fields)
	}
	summary := summaryOf(&l.Letter)
	summary.Status, summary.Fields = l.Status, values
	return summary
}

// Groups is Stage.Groups with masks. If the credentials may not read letters, it answers from the
// stored summaries, with no examples.
func (v View) Groups(ctx context.Context, f Filter) ([]Group, Damage, error) {
	groups, damage, err := v.Stage.Groups(ctx, f)
	if isDenied(err) {
		lettersDenied := err
		if groups, damage, err = v.storedGroups(ctx, f, lettersDenied); !errors.Is(err, lettersDenied) {
			err = OverviewPolicy.NeededFor(err) // the summaries could answer f, and cannot be read either
		}
	}
	if err != nil || !v.MasksAny() {
		return groups, damage, err
	}
	return groups, damage, v.maskGroups(ctx, groups)
}

// maskGroups masks each group's example and cause. The cause's words appear in the error of every letter in the
// group, so the example is enough to tell which words to mask. A cause with no example is masked whole.
func (v View) maskGroups(ctx context.Context, groups []Group) error {
	byPlace := map[archive.Place]*Group{}
	for i := range groups {
		g := &groups[i]
		if g.Example.ID != "" {
			byPlace[g.example] = g
		}
		for consumer := range g.Consumers {
			for _, text := range []*string{&g.Cause, &g.Example.Cause, &g.Example.Error, &g.Example.Key} {
				*text = v.maskWhole(consumer, *text)
			}
		}
	}
	return v.Stage.search(Filter{}).load(ctx, slices.Collect(maps.Keys(byPlace)), func(l archive.Stored) error {
		g := byPlace[l.Place]
		g.Example = v.summaryOf(Letter{Letter: l.Letter, Status: g.Example.Status})
		g.Cause = g.Example.Cause
		return nil
	})
}

// MaskPreview masks the causes that a preview of f lists. It reads the archive again, if the stage has masks.
func (v View) MaskPreview(ctx context.Context, f Filter, p *Preview) error {
	if !v.MasksAny() || len(p.Causes) == 0 {
		return nil
	}
	groups, _, err := v.Groups(ctx, f)
	masked := map[string]string{}
	for _, g := range groups {
		masked[g.CauseID] = g.Cause
	}
	for i, c := range p.Causes {
		p.Causes[i].Cause = cmp.Or(masked[c.CauseID], redact.Mark)
	}
	return err
}

// ErrMaskedEdit means that an edited body was made from a masked one.
var ErrMaskedEdit = errors.New("the edited body has masked text")

// CheckEdit refuses a body that contains the mask placeholder, which the handler would mistake for a real value.
func (s *Stage) CheckEdit(body string) error {
	if s.View(false).MasksAny() && strings.Contains(body, redact.Mark) {
		return fmt.Errorf("%w, %s, which the handler would take for a value: start from `siding show ID --body --reveal`", ErrMaskedEdit, redact.Mark)
	}
	return nil
}
