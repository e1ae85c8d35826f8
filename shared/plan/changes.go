package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// ChangeError lists the edits to a stage file that could strand or skip messages.
type ChangeError struct {
	// File is the stage file, and Record the file that it was compared with.
	File, Record string
	Hazards      []Hazard
	// Code is the value of steps_taken that accepts exactly these edits. It is empty if any of them is Forbidden.
	Code string
}

// Hazard is one unsafe edit.
type Hazard struct {
	// Field is the path of what was edited, such as consumers.orders.
	Field string
	Harm  string
	// Steps make the edit safe. For a Forbidden edit, they are another way to get the same result.
	Steps []string
	// Forbidden is true if no steps make the edit safe as it is written.
	Forbidden bool
}

func (e *ChangeError) confirmable() bool {
	return !slices.ContainsFunc(e.Hazards, func(h Hazard) bool { return h.Forbidden })
}

// Error prints each hazard with its steps, and then how to go on.
func (e *ChangeError) Error() string {
	var lines []string
	for _, h := range e.Hazards {
		lines = append(lines, fmt.Sprintf("%s: %s: %s.", e.File, h.Field, h.Harm))
		for i, step := range h.Steps {
			lines = append(lines, fmt.Sprintf("  %d. %s.", i+1, step))
		}
		lines = append(lines, "")
	}
	if e.Code != "" {
		lines = append(lines, fmt.Sprintf("Take the steps that come before the deploy, then put `steps_taken: %s` at the top of %s. It accepts this edit only.", e.Code, e.File))
	}
	return strings.Join(append(lines, fmt.Sprintf(
		"If the old form was never deployed, restore %s from the commit that was last deployed, or delete it if the stage never was.", e.Record)), "\n")
}

// comparison collects the hazards of changing a stage from its old record to the next one.
type comparison struct {
	plan      *Plan
	old, next stageRecord
	hazards   []Hazard
}

func (c *comparison) warn(field, harm string, steps ...string) {
	c.hazards = append(c.hazards, Hazard{Field: field, Harm: harm, Steps: steps})
}

func (c *comparison) forbid(field, harm string, steps ...string) {
	c.hazards = append(c.hazards, Hazard{Field: field, Harm: harm, Steps: steps, Forbidden: true})
}

func (p *Plan) hazardsOf(old, next stageRecord) []Hazard {
	c := &comparison{plan: p, old: old, next: next}
	c.compareStage()
	for _, name := range slices.Sorted(maps.Keys(old.Consumers)) {
		if after, kept := next.Consumers[name]; kept {
			c.compareConsumer(name, old.Consumers[name], after)
		} else {
			c.compareRemoved(name, old.Consumers[name])
		}
	}
	c.compareAdopted()
	return c.hazards
}

func (c *comparison) compareStage() {
	old, next := c.old, c.next
	for _, pin := range [][3]string{{"account", old.Account, next.Account}, {"region", old.Region, next.Region}} {
		if field, was, is := pin[0], pin[1], pin[2]; was != "" && was != is {
			c.warn(field, fmt.Sprintf("changes from %s to %s, which makes a second stack with empty queues and leaves the messages and letters in the first", was, is),
				"Stop the producers, and "+c.waitUntil("no backlog, "+idle, everyConsumer), "Replay or export the open letters",
				"Deploy, point the producers at the new stack, and delete the old one")
		}
	}
	if !next.Retain {
		c.warn("retain", "is turned off, so later edits are not checked, and removing a consumer or the stack deletes its messages and letters",
			"Make sure that nothing in this stage needs to be kept")
	}
	if old.KMSKey != "" && old.KMSKey != next.KMSKey {
		c.warn("kms_key", fmt.Sprintf("is no longer %s, so every consumer and operator loses the right to read the messages and letters that it encrypted", old.KMSKey),
			"Stop the producers, and "+c.waitUntil("no backlog, "+idle, everyConsumer), "Deploy",
			"With credentials that may use both keys, encrypt the archive again: `aws s3 cp s3://BUCKET/ s3://BUCKET/ --recursive --metadata-directive REPLACE`",
			"Start the producers. Keep the old key enabled while old versions and backups need it")
	}
	if next.ExpireDays > 0 && (old.ExpireDays == 0 || next.ExpireDays < old.ExpireDays) {
		c.warn("archive.expire_after", fmt.Sprintf("is shortened to %dd, so S3 deletes every older letter, even one that is open", next.ExpireDays),
			"Replay or export the older letters that you need")
	}
	if old.Cluster != "" && next.Cluster == "" {
		c.warn("consumers", fmt.Sprintf("none has `kafka.cluster: create` any more, so the cluster %s leaves the stack with its records, and is still billed", old.Cluster),
			"Stop or move everything else that uses the cluster", "Deploy, then delete the cluster and its VPC")
	}
	for _, topic := range missingFrom(next.Topics, old.Topics) {
		c.warn("topics", fmt.Sprintf("%s is removed, renamed or switched to or from FIFO, so SNS deletes it and its publishers fail", topic),
			"Stop its publishers, or move them to another topic")
	}
}

const (
	everyConsumer = "every consumer"
	idle          = "nothing in flight or retrying, and an empty DLQ"
)

func (c *comparison) waitUntil(state, consumer string) string {
	return fmt.Sprintf("wait until `siding status --stage %s` shows %s for %s", c.next.Stage, state, consumer)
}

// drained returns the step that tells the user to wait until a consumer has processed everything in its source.
func (c *comparison) drained(consumer string, source sourceRecord) string {
	if isStream(source.Kind) {
		return "wait until the IteratorAge metric of " + consumer + " is near zero. Then " + c.waitUntil(idle, consumer)
	}
	return c.waitUntil("no backlog, "+idle, consumer)
}

func missingFrom(next, old []string) []string {
	return slices.DeleteFunc(slices.Clone(old), func(name string) bool { return slices.Contains(next, name) })
}
