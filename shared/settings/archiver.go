package settings

import "github.com/siding-dlq/siding/shared/letter"

// SummarizeField is true in the scheduled event that has the archiver update the summaries.
const SummarizeField = "summarize"

// FailureKeyField holds an object's key, in the event that tells the archiver of a new one in the failure bucket.
const FailureKeyField = "failure_key"

// Archiver holds the archiver's settings. It lists few consumers, so that it stays small: the archiver
// finds a letter's consumer from the name of the DLQ, unless that is adopted.
type Archiver struct {
	Stage  Stage  `json:"stage"`
	Notify Notify `json:"notify,omitzero"`
	// Adopted are the DLQs whose names do not give their consumers.
	Adopted []AdoptedQueue `json:"adopted,omitempty"`
	// BrokerConsumers are the consumers that read a source other than SQS, whose pollers the archiver checks.
	// WatcherName is among them if the stage has a watcher.
	BrokerConsumers []string `json:"broker_consumers,omitempty"`
	// HeldIn has, for each consumer with a brake, the name of the queue in which its held messages wait.
	HeldIn map[string]string `json:"held_in,omitempty"`
	// Routes are the dead-letter handlers of each consumer that has any.
	Routes map[string][]Route `json:"routes,omitempty"`
	// QueueURLPrefix and a queue's name make its URL.
	QueueURLPrefix string `json:"queue_url_prefix,omitempty"`
}

// Route passes a consumer's letters on to a dead-letter handler.
type Route struct {
	To string `json:"to"`
	// FIFO reports whether the retry queue of To is a FIFO queue.
	FIFO bool `json:"fifo,omitempty"`
	// Reasons is empty to pass every letter.
	Reasons []letter.Reason `json:"reasons,omitempty"`
}

// Notify says where the archiver reports new causes.
type Notify struct {
	TopicARN string `json:"topic_arn"`
	// CauseText adds the cause's text, which may quote a message.
	CauseText bool `json:"cause_text,omitempty"`
}
