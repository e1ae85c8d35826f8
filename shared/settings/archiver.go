package settings

import "github.com/siding-dlq/siding/shared/letter"

// SummarizeField is true in the scheduled event that has the archiver update the summaries.
const SummarizeField = "summarize"

// FailureKeyField holds an object's key, in the event that tells the archiver of a new one in the failure bucket.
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
	// HeldIn has, for each consumer with a brake, the name of the queue in which its held messages wait.
	HeldIn map[string]string `json:"held_in,omitempty"`
	// Routes are the dead-letter handlers of each consumer that has any.
	Routes map[string][]Route `json:"routes,omitempty"`
	// QueueURLPrefix plus a queue's name is the queue's URL.
	QueueURLPrefix string `json:"queue_url_prefix,omitempty"`
}

// Route passes a consumer's letters on to a dead-letter handler.
type Route struct {
	To string `json:"to"`
	// FIFO reports whether the retry queue of To is a FIFO queue.
	FIFO bool `json:"fifo,omitempty"`
	// Reasons limits the route to letters with these reasons. If it is empty, every letter is passed on.
	Reasons []letter.Reason `json:"reasons,omitempty"`
}

// Notify says where the archiver reports new causes.
type Notify struct {
	TopicARN string `json:"topic_arn"`
	// CauseText adds the cause's text, which may quote a message.
	CauseText bool `json:"cause_text,omitempty"`
}
