package plan

import (
	"fmt"
	"maps"
	"slices"
)

// adoptedRecord is the record of an adopted DLQ. It leaves out replay_to, as changing that strands no message.
type adoptedRecord struct {
	ARN    string `json:"arn"`
	KMSKey string `json:"kms_key,omitempty"`
}

// compareAdopted finds the hazards for the DLQs that are adopted in the old record.
func (c *comparison) compareAdopted() {
	const settleLetters = "Replay, export or discard its open letters"
	for _, name := range slices.Sorted(maps.Keys(c.old.Adopted)) {
		field, old := "consumers."+name, c.old.Adopted[name]
		next, kept := c.next.Adopted[name]
		successor := slices.IndexFunc(c.plan.Adopted, func(a AdoptedDLQ) bool { return a.ARN == old.ARN })
		drain := "Stop what sends to that DLQ, or have something else watch it, and " + c.waitUntil("an empty DLQ", name)
		switch {
		case old == next:
		case old.ARN != next.ARN && successor >= 0:
			c.warn(field, fmt.Sprintf("is renamed to %s. Its letters keep the old name, so they could not be replayed to their queue", c.plan.Adopted[successor].Name),
				settleLetters)
		case !kept:
			c.warn(field, fmt.Sprintf("no longer adopts %s. Nothing would archive or watch that DLQ, and its letters could not be replayed to their queue", old.ARN),
				drain, settleLetters)
		case old.ARN != next.ARN:
			c.warn(field+".sqs.arn", fmt.Sprintf("is no longer %s. Nothing would archive or watch that DLQ, and its letters would be mixed with those of the new one", old.ARN),
				drain, settleLetters)
		case old.KMSKey != "":
			c.warn(field+".sqs.kms_key", fmt.Sprintf("is no longer %s, so the archiver loses the right to read the messages that it encrypted", old.KMSKey),
				"Before you change the queues' key, "+c.waitUntil("no backlog and an empty DLQ", name))
		}
	}
}
