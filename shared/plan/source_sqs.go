package plan

import (
	"time"

	"github.com/siding-dlq/siding/shared/settings"
)

// The limits and defaults of SQS and of Lambda's mapping for it.
const (
	minRetention, maxRetention = time.Minute, 14 * day
	sqsDefaultRetention        = 4 * day
	maxReceiveCount            = 1000
	// maxPlainBatch is the largest batch that Lambda allows without a batching window. A FIFO queue cannot have a window.
	maxPlainBatch                  = 10
	maxBatch                       = 10000
	maxWindow                      = 5 * time.Minute
	minConcurrency, maxConcurrency = 2, 1000
)

var queueFormat = newFormat(`arn:`+partitionPattern+`:sqs:`+regionPattern+`:\d{12}:(?:[\w-]{1,80}|[\w-]{1,75}\.fifo)`,
	"the ARN of an SQS queue (arn:aws:sqs:REGION:ACCOUNT:NAME)")

// SQSSource is the queue that a consumer reads.
type SQSSource struct {
	Queue   Queue
	Mapping Mapping
	// Existing is nil when Siding creates the queue.
	Existing *ExistingQueue
	// Levels are the priorities other than the default. The default priority uses Queue.
	Levels []Level
}

// Level is the source queue and mapping of one priority.
type Level struct {
	Priority string
	Queue    Queue
	Mapping  Mapping
}

// ExistingQueue is a source queue that someone else created.
type ExistingQueue struct {
	ARN string
	// KMSKeyARN is the customer key that encrypts it, if any.
	KMSKeyARN string
	// Configure is true if the deployment sets the queue's visibility timeout and redrive policy.
	// Otherwise its owner must set them to the values in SQSSource.Queue.
	Configure bool
}

func (d *draft) readSQS(f *field) sourceTraits {
	s := f.section("fifo", "arn", "kms_key", "retention", "configure", "unwrap_sns", "dead_letters", "replay_to", "error_attribute")
	s["dead_letters"].boolean(false) // an entry where it is true goes to readAdopted
	for _, key := range []string{"replay_to", "error_attribute"} {
		s[key].forbid("it describes an adopted DLQ and sqs.dead_letters is not true")
	}
	d.Handling.UnwrapSNS, d.choseUnwrapSNS = s["unwrap_sns"].boolean(false), s["unwrap_sns"].isSet()
	if arn := s["arn"]; arn.isSet() || arn.failed {
		d.SQS = d.readExistingQueue(s)
	} else {
		d.SQS = d.readNewQueue(s)
	}
	queue := &d.SQS.Queue
	d.SQS.Mapping = d.readSQSMapping(queue.FIFO)
	return sourceTraits{ordered: queue.FIFO, mapping: &d.SQS.Mapping, queue: queue, retention: s["retention"]}
}

func (d *draft) readNewQueue(s section) *SQSSource {
	const why = "it describes an existing queue and there is no sqs.arn"
	s["kms_key"].forbid(why + " (a new queue uses the stage's kms_key)")
	s["retention"].forbid(why + " (a new queue keeps messages for 14d)")
	s["configure"].forbid(why)
	fifo := s["fifo"].boolean(false)
	return &SQSSource{Queue: Queue{Name: settings.SourceQueueName(d.plan.Stage, d.Name, fifo), FIFO: fifo, Retention: maxRetention}}
}

func (d *draft) readExistingQueue(s section) *SQSSource {
	existing := &ExistingQueue{
		ARN:       d.plan.readOwnARN(s["arn"], queueFormat, "SQS redrives only to a DLQ in the queue's own account"),
		KMSKeyARN: d.plan.readARN(s["kms_key"], keyFormat),
		Configure: s["configure"].boolean(true),
	}
	fifo := settings.IsFIFO(existing.ARN)
	if s["fifo"].boolean(fifo) != fifo && valid(s["arn"]) {
		s["fifo"].refuse("contradicts sqs.arn: a queue is FIFO exactly when its name ends in .fifo")
	}
	return &SQSSource{Existing: existing, Queue: Queue{
		Name:      settings.QueueNameOf(existing.ARN),
		FIFO:      fifo,
		Retention: s["retention"].duration(sqsDefaultRetention, minRetention, maxRetention),
	}}
}

func (d *draft) readSQSMapping(fifo bool) Mapping {
	size, window := d.fields["batch_size"], d.fields["batch_window"]
	m := Mapping{
		BatchSize:      size.integer(maxPlainBatch, 1, maxBatch),
		Window:         window.duration(0, 0, maxWindow),
		MaxConcurrency: d.fields["max_concurrency"].integer(0, minConcurrency, maxConcurrency),
	}
	switch {
	case fifo:
		if m.BatchSize > maxPlainBatch {
			size.refuse("must be at most %d on a FIFO queue, not %d", maxPlainBatch, m.BatchSize)
		}
		if m.Window > 0 {
			window.forbid("Lambda reads a FIFO queue without a batching window")
		}
	case m.BatchSize == 1 && m.Window > 0:
		window.forbid("a batch_size of 1 is full with its first message")
	case m.BatchSize > maxPlainBatch && m.Window == 0:
		if window.isSet() && valid(window) {
			window.refuse("must be at least 1s when batch_size is over %d", maxPlainBatch)
		}
		m.Window = time.Second
	}
	return m
}

func (c Consumer) levels() []Level {
	if c.SQS == nil {
		return nil
	}
	return c.SQS.Levels
}

func (l *linker) checkExistingQueues() {
	created := map[string]string{}
	for _, d := range l.drafts {
		for _, q := range l.QueuesOf(d.Consumer) {
			if q.Existing == nil {
				created[q.Name] = d.Name
			}
		}
	}
	readers := map[string]string{}
	for _, d := range l.drafts {
		if d.SQS == nil || d.SQS.Existing == nil || d.SQS.Existing.ARN == "" {
			continue
		}
		arn := d.SQS.Existing.ARN
		if owner, taken := created[d.SQS.Queue.Name]; taken {
			d.at.refuse("its sqs.arn names a queue that this stage creates for %s", quote(owner))
		} else if reader, taken := readers[arn]; taken {
			d.at.refuse("its sqs.arn is also that of %s, so each would get only some of the messages", quote(reader))
		}
		readers[arn] = d.Name
	}
}

// addSQS adds the queues that a publisher to c sends to and measures.
func (r *Reach) addSQS(c Consumer) {
	queues := append([]Queue{c.SQS.Queue}, collect(c.SQS.Levels, func(l Level) Queue { return l.Queue })...)
	r.Send = append(r.Send, queues...)
	if c.Intake.MaxLength > 0 {
		r.Measure = append(r.Measure, queues...)
	}
	if c.Intake.OnOverflow == settings.OnOverflowDeadLetter {
		r.Send, r.Spills = append(r.Send, c.DLQ), append(r.Spills, c.Name)
	}
	if e := c.SQS.Existing; e != nil && e.KMSKeyARN != "" {
		r.QueueKeys = union(r.QueueKeys, []string{e.KMSKeyARN})
	}
}
