package settings

// LedgerNotices is the ledger partition that records which causes have been notified.
// It starts with no consumer's prefix.
const LedgerNotices = "#notices"

// Notify says where the archiver reports new causes.
type Notify struct {
	TopicARN string `json:"topic_arn"`
	// CauseText adds the cause's text, which may quote a message.
	CauseText bool `json:"cause_text,omitempty"`
}
