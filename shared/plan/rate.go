package plan

import (
	"strconv"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/settings"
)

const (
	maxRatePerSecond = 10000
	// usualRun is the run time that the default concurrency assumes. If runs take this long, the consumer just reaches its rate.
	// More invocations would only wait, and be billed for it.
	usualRun = 2 * time.Second
	// usualWait limits the default batch size. A batch of that size waits at most this long for the rate to allow its runs.
	usualWait = time.Minute
	// callsPerBatch is how many calls of a batch handler an invocation has time for. That is enough to
	// find a bad message among 500.
	callsPerBatch = 20
)

var rateFormat = newFormat(`[1-9]\d{0,7}/[smh]`, "a number of runs a second, minute or hour, such as 20/s, 600/m or 1000/h")

// readRate must come after the source has been read.
func (d *draft) readRate() {
	f, batches := d.fields["rate"], d.fields["batch_handler"]
	runs, unit, isSet := strings.Cut(f.text(rateFormat), "/")
	rate := settings.Rate{Per: settings.RateUnits[unit]}
	rate.Runs, _ = strconv.Atoi(runs) // the format has checked it
	switch {
	case !valid(f):
	case !isSet:
		batches.forbid("it only says what a rate counts, and there is no rate")
	case rate.RunsIn(time.Second) > maxRatePerSecond:
		f.refuse("must be at most %d/s, not %s", maxRatePerSecond, rate)
	case d.unbounded != "":
		f.refuse("cannot be set, as %s. With no limit on those, a batch could run out of time while it waits for its turns", d.unbounded)
	case d.missingToCount != nil:
		f.refuse("needs %s, as Lambda runs one invocation for each partition of the topic", d.missingToCount.path)
	default:
		rate.BatchHandler = batches.boolean(false)
		d.Handling.Rate = rate
	}
}

// concurrencyForRate returns the default concurrency limit of each SQS mapping. Without a rate, that is the highest limit allowed.
func (d *draft) concurrencyForRate() int {
	if !d.Handling.Rate.IsSet() {
		return maxConcurrency
	}
	atOnce := d.Handling.Concurrency
	if d.ordered || d.Handling.Rate.BatchHandler {
		atOnce = 1 // an ordered batch may hold a single key
	}
	return min(max((d.Handling.Rate.RunsIn(usualRun)+atOnce-1)/atOnce, minConcurrency), maxConcurrency)
}

// fitBatchToRate returns the longest that a batch can wait for the rate to allow its runs. The worst case is when all invocations
// share the rate. The room argument is the time available. If the wait is longer, fitBatchToRate lowers the default batch size or
// refuses the settings.
func (d *draft) fitBatchToRate(room time.Duration) time.Duration {
	rate, size := &d.Handling.Rate, d.fields["batch_size"]
	if !rate.IsSet() || !valid(d.at) {
		return 0
	}
	sources := d.sourceConcurrency()
	rate.Invocations = sources + d.RetryMapping.MaxConcurrency
	eachRun, runs := rate.TimeFor(rate.Invocations), d.mapping.BatchSize
	if rate.BatchHandler {
		runs = min(runs, callsPerBatch)
	} else if !size.isSet() {
		runs = max(min(runs, int(min(room, usualWait)/eachRun)), 1)
		d.mapping.BatchSize, d.Handling.Concurrency = runs, min(d.Handling.Concurrency, runs)
	}
	if fitting := int(room / eachRun); runs > fitting && room >= 0 {
		advice := "raise rate or function_timeout, or lower the invocations"
		if fitting > 0 {
			advice = "lower batch_size to " + strconv.Itoa(fitting) + ", " + advice
		}
		if runs > callsPerBatch {
			advice += "; if the handler takes a batch in one call, set batch_handler: true"
		}
		d.fields["rate"].refuse("%s is shared by %d invocations (%d of the source and %d of the retry queue), so each waits %s for one run, and has %s for %d; %s",
			rate, rate.Invocations, sources, d.RetryMapping.MaxConcurrency, FormatDuration(eachRun.Round(time.Millisecond)), FormatDuration(room), runs, advice)
		return 0
	}
	return time.Duration(runs) * eachRun
}

// fitPackToRate lowers Pack, so that a retry-queue batch holds no more messages than a source batch.
func (d *draft) fitPackToRate() {
	if d.Handling.Rate.IsSet() && !d.Handling.Rate.BatchHandler {
		d.Pack = min(d.Pack, d.mapping.BatchSize/d.RetryMapping.BatchSize)
	}
}
