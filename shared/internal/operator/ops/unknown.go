package ops

import (
	"errors"
	"fmt"
)

// CheckFirst is the advice for a letter whose outcome is unknown.
const CheckFirst = "Check first whether the run took effect, for example by asking the payment provider. If it did, a replay would do it twice."

// ErrUnchecked means that a replay has unknown letters, and the operator has not confirmed them.
var ErrUnchecked = errors.New("a replay of letters whose outcome is unknown needs its own confirmation")

func unknownNotes(unknown int) []string {
	if unknown == 0 {
		return nil
	}
	return []string{fmt.Sprintf("For %s the outcome is unknown. %s", Plural(unknown, "letter"), CheckFirst)}
}

// ConfirmUnknown lets Run repeat the runs whose outcome is unknown.
func (p *ReplayPlan) ConfirmUnknown() { p.unknownConfirmed = true }

// CanRecordEffect reports whether RecordEffect would succeed on a plan that has letters.
func (p *StatusPlan) CanRecordEffect() bool {
	return p.Letters > 0 && p.withoutOnceKey == 0
}

// RecordEffect makes a discard also record that its letters' runs took effect. Their keys under
// consumer.Once are then finished, and a restore does not undo that.
func (p *StatusPlan) RecordEffect() error {
	if p.withoutOnceKey > 0 {
		return fmt.Errorf("there is no key to mark as done for %s, so nothing was done: only unknown letters from consumer.Once have one, and not those of earlier releases", Plural(p.withoutOnceKey, "letter"))
	}
	p.tookEffect = true
	return nil
}
