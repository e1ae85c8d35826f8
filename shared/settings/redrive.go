package settings

import (
	"cmp"
	"encoding/json"
)

// RedrivePolicy is an SQS queue's RedrivePolicy attribute.
type RedrivePolicy struct {
	DeadLetterTargetARN string
	MaxReceiveCount     json.Number // SQS may quote it
}

// ParseRedrivePolicy reads the attribute. If text is empty, the queue has no policy and the result is zero.
func ParseRedrivePolicy(text string) (policy RedrivePolicy, err error) {
	err = json.Unmarshal([]byte(cmp.Or(text, "{}")), &policy)
	return policy, err
}
