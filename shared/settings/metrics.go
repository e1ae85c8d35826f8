package settings

import "github.com/siding-dlq/siding/shared/internal/retry"

// LongestOutageGap is the longest gap between metrics during an outage. No metric is published while every message waits.
const LongestOutageGap = retry.MaxOutageBackoff

// Every metric is in one namespace and has exactly these two dimensions.
const (
	MetricNamespace   = "Siding"
	DimensionStage    = "Stage"
	DimensionConsumer = "Consumer"
)

// Metric names a CloudWatch metric. Zero values are not published.
type Metric string

// The consumer's metrics.
const (
	MetricHandled      Metric = "Handled"      // messages that succeeded
	MetricSkipped      Metric = "Skipped"      // messages acknowledged without being handled, on purpose
	MetricParked       Metric = "Parked"       // messages stored to wait behind a dead letter
	MetricDuplicates   Metric = "Duplicates"   // skipped messages that Once found to be duplicates
	MetricFailed       Metric = "Failed"       // attempts that failed
	MetricCrashed      Metric = "Crashed"      // worker processes that died during an invocation
	MetricUnavailable  Metric = "Unavailable"  // runs that reported an outage
	MetricDeadLettered Metric = "DeadLettered" // letters that the DLQ accepted
	MetricDiscarded    Metric = "Discarded"    // messages dropped by on_exhausted: discard
	MetricRequeued     Metric = "Requeued"     // messages that started over
	// MetricHandOffFailed counts messages that could not be retried or dead-lettered because a call to
	// SQS, S3 or the ledger failed.
	MetricHandOffFailed Metric = "HandOffFailed"
	// MetricOutageSeconds is the longest that a message of the batch has been
	// Unavailable. Read it with the Maximum statistic.
	MetricOutageSeconds Metric = "OutageSeconds"
	// MetricHeld counts the times that a message was made to wait for an outage.
	MetricHeld Metric = "Held"
	// MetricBrakeSeconds is the longest time that the brake has held any message of the batch. It excludes messages held
	// because the handler returned Unavailable. It is not published while only one message is held. Read it with the Maximum
	// statistic.
	MetricBrakeSeconds Metric = "BrakeSeconds"
)

// The archiver's metrics. Their Consumer dimension names the consumer whose DLQ or poller the metric is about.
const (
	MetricArchived      Metric = "Archived"      // letters stored
	MetricArchiveFailed Metric = "ArchiveFailed" // letters left in the DLQ
	// MetricPollerProblems counts the mappings that reported a problem at a scheduled check.
	MetricPollerProblems Metric = "PollerProblems"
	// MetricImportFailed counts the objects left in the failure bucket. Its Consumer dimension is ArchiverName.
	MetricImportFailed Metric = "ImportFailed"
)
