package settings

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// AdoptedQueue tells the archiver about a DLQ that the stage did not create.
// It is stored as one short string, because all of a stage's adopted queues must fit in the archiver's 4 KB environment.
type AdoptedQueue struct {
	// Key is the DLQ's hashed name, from QueueKey.
	Key      string
	Consumer string
	// ErrorAttribute names the message attribute that holds the error. It may be empty.
	ErrorAttribute string
}

// QueueKey returns a short hash of the name of a queue, given its name or its ARN.
func QueueKey(queue string) string {
	sum := sha256.Sum256([]byte(QueueNameOf(queue)))
	return fmt.Sprintf("%x", sum[:4])
}

// MarshalText joins the fields with spaces, which none of them can contain.
func (q AdoptedQueue) MarshalText() ([]byte, error) {
	return []byte(strings.TrimSpace(q.Key + " " + q.Consumer + " " + q.ErrorAttribute)), nil
}

// UnmarshalText reads what MarshalText wrote.
func (q *AdoptedQueue) UnmarshalText(text []byte) error {
	key, rest, _ := strings.Cut(string(text), " ")
	q.Key = key
	if q.Consumer, q.ErrorAttribute, _ = strings.Cut(rest, " "); q.Consumer == "" {
		return fmt.Errorf("adopted queue %q names no consumer", text)
	}
	return nil
}

// AdoptedQueue returns the adopted DLQ that has the given ARN.
func (a Archiver) AdoptedQueue(arn string) (AdoptedQueue, bool) {
	key := QueueKey(arn)
	for _, q := range a.Adopted {
		if q.Key == key {
			return q, true
		}
	}
	return AdoptedQueue{}, false
}

// ConsumerOf returns the consumer whose DLQ, created or adopted, has the given ARN.
func (a Archiver) ConsumerOf(arn string) (consumer string, ok bool) {
	if q, ok := a.AdoptedQueue(arn); ok {
		return q.Consumer, true
	}
	return consumerOfDLQ(a.Stage.Name, arn)
}
