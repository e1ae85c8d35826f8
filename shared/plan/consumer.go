package plan

import (
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/siding-dlq/siding/shared/settings"
)

const (
	archiveBatchSize = 1000
	// These limit how many archiver invocations one DLQ can have at once. A flood of letters must not use up the account's
	// concurrency or the ledger's capacity, which consumers need. A FIFO DLQ gets more, as its batches hold only ten letters.
	archiveConcurrency     = 20
	fifoArchiveConcurrency = 60
	defaultArchiveInterval = time.Minute
)

// draft is a Consumer under construction, with the stage file's fields that it is read from.
type draft struct {
	Consumer
	plan *Plan
	// at is the consumer's entry in the stage file.
	at *field
	// fields holds the consumer's settings. The retry field holds the settings under its retry key.
	fields, retry section
	sourceTraits
	// brokerField is the block that describes the source. It is nil for SQS.
	brokerField *field
	// tableOf is the dynamodb.table_of setting, if it is set. It names the consumer whose table this one reads.
	tableOf *field
	// choseUnwrapSNS is true if sqs.unwrap_sns is set, to either value.
	choseUnwrapSNS bool
	// endpoints are the VPC endpoints that the stage creates for the function, if any.
	endpoints *Endpoints
}

// readConsumer reads one entry under consumers. Order matters: each step uses the earlier ones'
// results.
func (p *Plan) readConsumer(f *field, common instrumentation) *draft {
	d := &draft{Consumer: Consumer{Name: f.name, Handling: settings.DefaultHandling()}, plan: p, at: f}
	brokerKeys := collect(brokerKinds, func(kind brokerKind) string { return kind.key })
	d.fields = f.section(slices.Concat([]string{"handler", "memory", "environment", "vpc", "grants", "table", "sqs"}, brokerKeys, []string{
		"batch_size", "batch_window", "concurrency", "max_concurrency", "rate", "batch_handler",
		"timeout", "function_timeout", "visibility", "retry", "archive", "alarms",
		"strict_order", "mask", "long_delays", "ttl", "max_length", "on_overflow", "priorities", "default_priority",
		"subscribe", "publishes_to", "on_dead_letter", "formerly",
		"tracing", "layers", "tags", "reserved_concurrency", "secrets", "payload_buckets", "glue_schemas",
	})...)
	d.retry = d.fields["retry"].section(retryKeys...)
	d.Function.Name = settings.ResourceName(p.Stage, d.Name)
	d.readSource()
	d.readFunction()
	readInstrumentation(d.fields, p, common).applyTo(&d.Function)
	d.readRate()
	d.readPriorities()
	d.readConcurrency()
	d.readTimeouts()
	d.readRetry()
	d.readDLQ()
	d.readStrictOrder()
	d.Mask = readMask(d.fields["mask"])
	d.deriveReceiveCounts()
	d.readIntake()
	d.readAlarms()
	d.Tags = readTags(d.fields["tags"], p.Tags)
	return d
}

func (d *draft) readDLQ() {
	d.ArchiveMapping = d.readArchiveMapping(d.fields["archive"])
	d.DLQ = Queue{
		Name:       settings.DLQName(d.plan.Stage, d.Name, d.ordered),
		FIFO:       d.ordered,
		Visibility: visibilityFactor * d.plan.Archiver.Timeout,
		Retention:  maxRetention,
	}
	if d.ArchiveMapping != nil {
		d.DLQ.Visibility += d.ArchiveMapping.Window
	}
}

func (d *draft) readArchiveMapping(f *field) *Mapping {
	interval := f.child("interval", f.line, nil)
	if !f.is(yaml.ScalarNode) || isNull(f.node) {
		interval = f.section("interval")["interval"]
	} else if !f.boolean(true) {
		return nil
	}
	if d.ordered {
		interval.forbid("an ordered consumer's DLQ is FIFO, and Lambda reads those without a batching window")
		return &Mapping{BatchSize: maxPlainBatch, MaxConcurrency: fifoArchiveConcurrency}
	}
	window := interval.duration(defaultArchiveInterval, time.Second, maxWindow)
	return &Mapping{BatchSize: archiveBatchSize, Window: window, MaxConcurrency: archiveConcurrency}
}
