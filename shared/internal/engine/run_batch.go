package engine

import (
	"context"
	"errors"
	"time"

	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
)

// BatchHandler takes several messages in one call.
type BatchHandler struct {
	// Handle processes the members. The error that it returns applies to each member whose Err it has not set.
	Handle func(ctx context.Context, members []Member) error
	// AllOrNothing lets a call hold several messages of a key. If one of them fails, Handle must not
	// finish the key's later messages.
	AllOrNothing bool
}

// Member is one message of a batch handler's call. Its Run is nil.
type Member struct {
	Call
	// Place is its position in the call.
	Place int
	// Follows is set if the member before it has the same ordering key.
	Follows bool
	// Err is the member's own error, which Handle may set.
	Err error
}

// ErrUndone is the error of a member that was left out or rolled back because another member failed. The member runs again, and
// no failure is recorded for it.
var ErrUndone = errors.New("the message was not handled, because another one failed")

// batchJob holds the input of a batch handler's run. After the run, it also holds the results of individual members.
type batchJob struct {
	handler *BatchHandler
	members []Member
	// own maps a member's Place to its own result. A member with ErrUndone has the zero result.
	own map[int]retry.Result
}

func (inv *invocation) batchJobOf(deliveries []*delivery) *batchJob {
	members := make([]Member, len(deliveries))
	for i, d := range deliveries {
		follows := i > 0 && d.OrderingKey != "" && d.OrderingKey == deliveries[i-1].OrderingKey
		members[i] = Member{Call: inv.callOf(d, nil), Place: i, Follows: follows}
	}
	return &batchJob{handler: inv.BatchHandler, members: members}
}

func (j *batchJob) run(ctx context.Context) retry.Result {
	err := j.handler.Handle(ctx, j.members)
	timedOut := errors.Is(ctx.Err(), context.DeadlineExceeded)
	whole, own := resultOf(err, timedOut), map[int]retry.Result{}
	if err != nil && whole.Finishes() && len(j.members) > 1 {
		whole = failed(letter.OutcomeFailed, "the handler returned a Skip for a whole call of several messages", typeOf(err), "")
	}
	for i := range j.members {
		if err := j.members[i].Err; errors.Is(err, ErrUndone) {
			own[i] = retry.Result{}
		} else if err != nil {
			own[i] = resultOf(err, timedOut)
		}
	}
	j.own = own
	return whole
}

// endCall records the results of a batch handler's call. A member with no result of its own gets the whole call's result.
func (inv *invocation) endCall(deliveries []*delivery, whole retry.Result, own map[int]retry.Result, began time.Time) {
	stopped, shared := map[string]bool{}, 0
	for i, d := range deliveries {
		result, isOwn := own[i]
		if !isOwn {
			result = whole
		}
		if result.Outcome == "" || stopped[d.OrderingKey] {
			inv.move(d, undone{})
		} else {
			// A message that ran out of time may have been kept waiting by another.
			if !result.Finishes() && (!isOwn || result.Outcome == letter.OutcomeTimedOut) {
				result = ofWholeCall(result, len(deliveries), shared == 0)
				shared++
			}
			inv.end(d, &result, began)
		}
		if !result.Finishes() && d.OrderingKey != "" {
			stopped[d.OrderingKey] = true
		}
	}
}

// ofWholeCall marks a failure as belonging to a whole call. If the call had several messages, the result
// becomes a plain failure, because a rejection, a wait or a crash cannot yet be traced to one of them.
func ofWholeCall(result retry.Result, size int, isFirst bool) retry.Result {
	if result.CallSize = size; size == 1 {
		return result
	}
	result.IsRepeat = !isFirst
	if result.Outcome != letter.OutcomeUnavailable {
		result.Outcome = letter.OutcomeFailed
	}
	if result.Kind == "" {
		result.Kind, result.RetryAfter = retry.Other, nil
	}
	return result
}
