package console

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/siding-dlq/siding/shared/internal/operator/replay"
)

// state describes a change's progress. Tone is a CSS class.
type state struct{ Word, Tone, Sentence string }

// State says where the change stands, and what to do next.
func (c change) State() state {
	switch p := c.Progress; {
	case c.Running() && c.Halted:
		return state{"stopping", "live", "Finishing what is half done."}
	case c.Running() && c.Verb != verbReplay:
		return state{"running", "live", "Writing each letter's status."}
	case c.Running() && p.Phase == replay.Sending:
		return state{"sending", "live", "The trial is over. The rest are going under the rate limit."}
	case c.Running() && p.Phase == replay.Waiting:
		return state{"waiting", "live", "Waiting for the handler's last outcomes."}
	case c.Running():
		return state{"trial", "live", "A small trial goes first. The rest wait for its outcomes."}
	case p.NewLetter != "":
		return state{"failed again", "bad", "The edited copy failed. It is a new letter in the original's place."}
	case c.endedWellLater():
		return state{"done", "good", "The replay stopped early, but every letter has since been handled."}
	case c.Halted && errors.Is(c.Err, context.Canceled) && c.Verb == verbReplay:
		return state{"stopped", "warn", "You stopped it." + c.outlook()}
	case errors.Is(c.Err, replay.ErrFailedAgain) && p.FailedAgain == 0:
		return state{"stopped", "warn", capital(describe(c.Err)) + "." + c.outlook()}
	case errors.Is(c.Err, replay.ErrFailedAgain):
		return state{"failed again", "bad", capital(describe(c.Err)) + ".\nFix the cause, or discard those letters, and try again." + c.outlook()}
	case c.Halted && errors.Is(c.Err, context.Canceled):
		return state{"stopped", "warn", "You stopped it. What it had changed stays changed."}
	case c.Err != nil && c.Verb == verbReplay:
		return state{"stopped", "bad", describe(c.Err) + "\n" + c.outlook()}
	case c.Err != nil:
		return state{"stopped", "bad", describe(c.Err)}
	case p.ErasedAfterSend > 0:
		return state{"done", "warn", fmt.Sprintf("%s left the archive once sent, so how that ended is not known.", counted(p.ErasedAfterSend, "letter"))}
	case p.Erased > 0:
		return state{"done", "warn", fmt.Sprintf("Skipped %s, of which %s had been erased or had expired.", counted(p.Skipped, "letter"), number(p.Erased))}
	case p.Gone > 0:
		return state{"done", "warn", fmt.Sprintf("Skipped %s that had left the DLQ.", counted(p.Gone, "letter"))}
	case p.Skipped > 0:
		return state{"done", "warn", fmt.Sprintf("Someone else got to %s first.", counted(p.Skipped, "letter"))}
	case p.NotBack > 0:
		return state{"sent", "warn", "None has come back. Siding cannot see whether a letter was handled by a consumer that it does not run. One that comes back later is open again, once it is archived or scanned."}
	case c.Verb == verbReplay:
		return state{"done", "good", "Every letter was handled, and is now resolved."}
	case c.Letters == 0:
		return state{"done", "good", "The releases were sent."}
	case c.Verb == verbDiscard:
		return state{"done", "good", "Discarded letters stay in the archive, and can be restored."}
	default:
		return state{"done", "good", "Restored letters are open again."}
	}
}

// endedWellLater reports whether a replay stopped waiting for its letters, but all of them succeeded afterwards.
func (c change) endedWellLater() bool {
	stoppedWaiting := c.Halted || c.Progress.MayRunTwice > 0 || errors.Is(c.Err, replay.ErrNoAnswer) || errors.Is(c.Err, replay.ErrHeld)
	return c.Verb == verbReplay && c.Err != nil && stoppedWaiting && c.Progress.Succeeded == c.Letters
}

// outlook says what becomes of the letters that a replay did not finish.
func (c change) outlook() (text string) {
	p := c.Progress
	if p.Pending > 0 {
		text += " Pending letters will still run, and are counted here as they end."
	}
	if reopened := c.Ended.Add(replay.Lease); p.Unconfirmed > 0 && time.Now().Before(reopened) {
		text += fmt.Sprintf(" Those perhaps sent will be open again by %s, unless they run first.", clock(reopened))
	} else if p.Unconfirmed > 0 {
		text += fmt.Sprintf(" Those perhaps sent have not run, and were open again by %s.", clock(reopened))
	}
	if p.Unsent > 0 {
		text += " Those not sent were left open."
	}
	return text
}

// CanTryAgain is true if the change has ended and left something undone.
func (c change) CanTryAgain() bool {
	return (c.Err != nil && !c.endedWellLater()) || (c.Edit && c.Progress.Skipped > 0)
}
