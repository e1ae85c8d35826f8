package plan

const (
	// maxDefaultConcurrency keeps a large batch from flooding what the handler calls.
	maxDefaultConcurrency   = 100
	defaultRetryConcurrency = 100
	maxReservedConcurrency  = 100000
	// If the stage file sets no concurrency limit for either queue, the retry queue gets 1/retryShare of the reserved
	// concurrency. The source queue needs the larger share, because an SQS consumer also retries there.
	retryShare = 5
)

// readConcurrency reads how many messages of a batch run at once, and then how many batches run at once.
func (d *draft) readConcurrency() {
	f, h, batch := d.fields["concurrency"], &d.Handling, d.mapping.BatchSize
	h.Concurrency = f.integer(min(batch, maxDefaultConcurrency), 1, maxBatch)
	if h.Concurrency > batch && valid(d.fields["batch_size"]) {
		f.refuse("is %d, but it counts messages within a batch and batch_size is %d; max_concurrency limits the batches that run at once",
			h.Concurrency, batch)
	}
	d.readInvocations()
}

// readInvocations reads the retry queue's concurrency limit and the function's reserved concurrency. If the mappings together
// exceed the reserved concurrency, Lambda throttles them, and each throttle raises an SQS message's receive count. So default
// limits are lowered to fit, and explicit limits that do not fit are refused.
func (d *draft) readInvocations() {
	f, retry := d.fields["reserved_concurrency"], d.retry["max_concurrency"]
	reserved := f.integer(0, 1, maxReservedConcurrency)
	d.Function.ReservedConcurrency = reserved
	source, fallback := d.sourceConcurrency(), d.retryConcurrencyByDefault()
	if reserved > 0 {
		room := reserved - source
		if source == 0 {
			room = reserved / retryShare
		}
		fallback = max(min(fallback, room), minConcurrency)
	}
	retries := retry.integer(fallback, minConcurrency, maxConcurrency)
	d.RetryMapping.MaxConcurrency = retries
	if source == 0 && d.SQS != nil && (reserved > 0 || d.Handling.Rate.IsSet()) {
		if source = d.concurrencyForRate(); reserved > 0 {
			source = min(source, max(reserved-retries, minConcurrency))
		}
		d.SQS.Mapping.MaxConcurrency = source
	}
	if reserved == 0 || !valid(d.at) {
		return
	}
	if d.unbounded != "" {
		f.refuse("cannot be set, as %s. The stream could use it all, and leave none for retries", d.unbounded)
		return
	}
	if d.missingToCount != nil {
		f.refuse("needs %s, as Lambda runs one invocation for each partition of the topic", d.missingToCount.path)
		return
	}
	if source+retries > reserved {
		f.refuse("is %d, and the function's mappings need %d: %d for the source and %d for the retry queue; with less, Lambda throttles them and healthy messages can be dead-lettered",
			reserved, source+retries, source, retries)
	}
}

// sourceConcurrency returns how many invocations the source may have at once, or zero for an SQS
// queue with no limit.
func (d *draft) sourceConcurrency() int {
	if d.SQS == nil {
		return d.invocations
	}
	total := d.SQS.Mapping.MaxConcurrency
	for _, level := range d.SQS.Levels {
		total += level.Mapping.MaxConcurrency
	}
	return total
}

func (d *draft) retryConcurrencyByDefault() int {
	if d.ordered && d.SQS == nil {
		// A FIFO batch runs one key's messages in series. To catch up, the retry queue needs an
		// invocation for each message that the source runs at once.
		return min(max(d.Handling.Concurrency*d.invocations, defaultRetryConcurrency), d.concurrencyForRate())
	}
	if d.fields["max_concurrency"].isSet() {
		return min(d.mapping.MaxConcurrency, defaultRetryConcurrency)
	}
	return min(d.concurrencyForRate(), defaultRetryConcurrency)
}
