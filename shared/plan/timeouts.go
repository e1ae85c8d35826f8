package plan

import (
	"cmp"
	"time"

	"github.com/siding-dlq/siding/shared/internal/retry"
)

const (
	maxFunctionTimeout = 15 * time.Minute
	// minSlack is the time allowed for decoding the event. A message starts only if its whole timeout and the reserve fit in
	// the time that is left, so without this slack no message could ever start.
	minSlack = time.Second
	// minRounds is how many handler timeouts an invocation has room for by default.
	minRounds = 2
	// visibilityFactor is the ratio of visibility timeout to function timeout that AWS advises. It leaves
	// Lambda time to retry a throttled batch.
	visibilityFactor = 6
)

// readTimeouts reads the handler's timeout, then the function's, then the queue's visibility timeout.
// Each must be long enough for the one before.
func (d *draft) readTimeouts() {
	h, timeout, function := &d.Handling, d.fields["timeout"], d.fields["function_timeout"]
	fullReserve, longest := h.Reserve, cmp.Or(d.maxTimeout, maxFunctionTimeout)
	h.Timeout = timeout.durationIn(inMilliseconds, h.Timeout, time.Millisecond, longest-fullReserve-minSlack)
	given := function.duration(0, time.Second, maxFunctionTimeout)
	most := cmp.Or(given, longest)
	forTurns := d.fitBatchToRate(most - min(fullReserve, most/4) - h.Timeout - minSlack)
	batch, rounds := d.mapping.BatchSize, minRounds
	if d.queue != nil {
		// An SQS consumer gets time to run the whole batch. A broker's consumer does not, as a long invocation would delay all
		// later messages. It diverts the records that it has no time for to the retry queue.
		rounds = max(minRounds, (batch+h.Concurrency-1)/h.Concurrency)
	}
	defaultTimeout := min(ceilSeconds(max(fullReserve+forTurns+max(h.Timeout*time.Duration(rounds), h.Timeout+minSlack), d.divertTime)), longest)
	d.Function.Timeout = cmp.Or(given, defaultTimeout)
	if d.Function.Timeout > longest {
		function.refuse("is %s, and Lambda allows a function that reads this source at most %s", FormatDuration(d.Function.Timeout), FormatDuration(longest))
	}
	if d.Function.Timeout < d.divertTime && valid(d.fields["batch_size"]) {
		function.refuse("%s is too short to divert a batch_size of %d, at %s a record; raise it to %s or lower batch_size",
			FormatDuration(d.Function.Timeout), batch, FormatDuration(divertCall), FormatDuration(ceilSeconds(d.divertTime)))
	}
	h.Reserve = min(fullReserve, d.Function.Timeout/4)
	if needed := h.Timeout + minSlack; d.Function.Timeout-h.Reserve < needed && valid(timeout, function) {
		function.refuse("%s is too short for a timeout of %s with %s kept for hand-offs and %s to spare; raise it to %s or lower timeout",
			FormatDuration(d.Function.Timeout), FormatDuration(h.Timeout), FormatDuration(h.Reserve), FormatDuration(minSlack),
			FormatDuration(ceilSeconds(needed+min(fullReserve, needed/3))))
	}
	d.readVisibility()
}

func (d *draft) readVisibility() {
	f := d.fields["visibility"]
	var window time.Duration
	if d.queue != nil {
		window = d.mapping.Window
	}
	visibility := f.duration(visibilityFactor*d.Function.Timeout+window, time.Second, retry.MaxHide)
	known := d.fields["function_timeout"].isSet() || valid(d.fields["timeout"], d.fields["batch_size"], d.fields["concurrency"])
	if least := d.Function.Timeout + window; visibility < least && known && valid(d.fields["function_timeout"], d.fields["batch_window"]) {
		plus := ""
		if window > 0 {
			plus = " plus batch_window (" + FormatDuration(window) + ")"
		}
		f.refuse("%s is less than function_timeout (%s)%s, so a message could be delivered again while it runs; raise it to %s or leave it out",
			FormatDuration(visibility), FormatDuration(d.Function.Timeout), plus, FormatDuration(least))
	}
	d.Retry.Visibility = visibility
	if d.queue != nil {
		d.queue.Visibility = visibility
	}
}
