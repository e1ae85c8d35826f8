package settings

import "github.com/siding-dlq/siding/shared/letter"

// SummarizeField is a field of the scheduled event. If it is true, the archiver updates the summaries.
const SummarizeField = "summarize"

// FailureKeyField is a field of the event that announces a new object in the failure bucket. It holds the object's key.
const FailureKeyField = "failure_key"

// Archiver holds the archiver's settings. To stay small, it has no list of all consumers.
// The archiver derives a letter's consumer from the DLQ's name, or looks it up in Adopted.
type Archiver struct {
	Stage  Stage  `json:"stage"`
	Notify Notify `json:"notify,omitzero"`
	// Adopted lists the adopted DLQs, whose consumers cannot be derived from their names.
	Adopted []AdoptedQueue `json:"adopted,omitempty"`
	// BrokerConsumers names the consumers that read a source other than SQS. The archiver checks their pollers.
	// The list includes WatcherName if the stage has a watcher.
	BrokerConsumers []string `json:"broker_consumers,omitempty"`
	// HeldIn maps each consumer that has a brake to the name of the queue where its held messages wait.
	HeldIn map[string]string `json:"held_in,omitempty"`
	// Routes maps a consumer's name to its dead-letter handlers.
	Routes map[string][]Route `json:"routes,omitempty"`
	// QueueURLPrefix plus a queue's name is the queue's URL.
	QueueURLPrefix string `json:"queue_url_prefix,omitempty"`
}

// Route passes a consumer's letters on to a dead-letter handler.
type Route struct {
	To string `json:"to"`
	// FIFO reports whether the consumer named by To has a FIFO retry queue.
	FIFO bool `json:"fifo,omitempty"`
	// Reasons limits the route to letters with these reasons. If it is empty, every letter is passed on.
	Reasons []letter.Reason `json:"reasons,omitempty"`
}

// Notify says where the archiver reports new causes.
type Notify struct {
	TopicARN string `json:"topic_arn"`
	// CauseText adds the cause's text to each notification. That text may quote a message.
	CauseText bool `json:"cause_text,omitempty"`
}
