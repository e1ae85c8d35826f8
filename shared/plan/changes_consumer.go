package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	// deleteMapping is the step that stops a source but lets the retry queue drain. A pause would stop both. The step also
	// frees a Kafka group for the new mapping. That is needed because Lambda allows one mapping per group, and CloudFormation
	// creates the new mapping before it deletes the old one.
	deleteMapping = "Delete the mapping of its source, whose UUID `siding status --json` gives: `aws lambda delete-event-source-mapping --uuid UUID`. Messages wait at the source"
	beforeOffsets = "Deploy before Kafka forgets the group's offsets, which by default takes 7 days"
	startBefore   = "set kafka.start to a time just before you delete the mapping"
	releaseKeys   = "Replay or discard its open letters, so that every blocked key is released and its parked messages run"
)

// compareConsumer finds the hazards for a consumer that keeps its name.
func (c *comparison) compareConsumer(name string, old, next consumerRecord) {
	field := "consumers." + name
	c.compareSource(name, old, next)
	if left := missingFrom(next.Queues, old.Queues); len(left) > 0 {
		edit := "no longer needs all of its queues"
		if old.Ordered != next.Ordered {
			edit = "switches between ordered and unordered, which replaces its queues"
		}
		steps := []string{"Stop the producers, and " + c.waitUntil("no backlog, "+idle, name)}
		if old.Source.Kind != message.SQS {
			steps = []string{
				"Disable the mapping of its source, whose UUID `siding status --json` gives: `aws lambda update-event-source-mapping --uuid UUID --no-enabled`",
				"Then " + c.waitUntil(idle, name),
			}
		}
		c.warn(field, edit+". "+stranded(left), append(steps, "Deploy, delete those queues, and start again what you stopped")...)
	}
	if old.StrictOrder && !next.StrictOrder {
		c.warn(field+".strict_order", "is turned off, so the messages that are parked in S3 behind a blocked key would never run", releaseKeys,
			"Then "+c.waitUntil("no open letters, "+idle, name))
	}
	if !old.Provisioned && next.Provisioned && old.Source.Kind == message.Kafka {
		c.warn(field+".kafka.provisioned", "is turned on. The function is updated before its mapping, which until then would commit the records that the function reports as failed",
			fmt.Sprintf("Run `siding pause %s --stage %s`", name, c.next.Stage), "Deploy, then run `siding resume`")
	}
	if next.RetentionHours > 0 && next.RetentionHours < old.RetentionHours {
		c.warn(field+".kinesis.retention", "is shortened, so older records that are still unread would be skipped", "First "+c.drained(name, old.Source))
	}
	if old.DeadLetters != next.DeadLetters {
		c.warn(field, "switches dead_letters, so the messages that are waiting would go to a function that was not meant for them",
			"Stop the producers, and "+c.waitUntil("no backlog, "+idle, name))
	}
	switch {
	case old.Table.Name == "" || old.Table == next.Table:
	case next.Table.Name == "":
		c.warn(field+".table", fmt.Sprintf("is removed, so %s leaves the stack with its items", old.Table.Name),
			"Make sure that no waiting message or open letter needs its items", "Deploy, then delete the table")
	default:
		c.forbid(field+".table", fmt.Sprintf("has new keys, for which DynamoDB needs a new, empty table in place of %s", old.Table.Name),
			"Put the keys back", "Rename the consumer and give it the new keys in that edit, which makes a second table", "Copy the items to it")
	}
}

func stranded(queues []string) string {
	return "Nothing would read or watch " + strings.Join(queues, ", ") + ", and the messages there would expire"
}

func (c *comparison) compareSource(name string, oldConsumer, nextConsumer consumerRecord) {
	field, old, next := "consumers."+name, oldConsumer.Source, nextConsumer.Source
	drain := "Stop the producers, and " + c.drained(name, old)
	if old.KMSKey != "" && old.KMSKey != next.KMSKey && old.Kind == next.Kind && old.Address == next.Address {
		c.warn(fmt.Sprintf("%s.%s.kms_key", field, old.Kind),
			fmt.Sprintf("is no longer %s, so the function loses the right to read the messages that it encrypted", old.KMSKey), drain)
	}
	old.KMSKey, next.KMSKey = "", ""
	switch {
	case old == next:
	case isStream(old.Kind) && old.Kind == next.Kind && settings.KinesisStreamOf(old.Address) == settings.KinesisStreamOf(next.Address):
		c.warn(field+".kinesis", "needs a new mapping, which does not go on from where the old one stopped. "+restartsAt(next),
			deleteMapping, "Set start to a time a little before the last record that ran. The records since then run again")
	case old.Kind != next.Kind || (old.Address != next.Address && old.Kind != message.Kafka):
		c.warn(field, fmt.Sprintf("reads %s in place of %s, where any backlog would stay unread", next, old), drain)
	case old.Address != next.Address:
		c.warn(field, fmt.Sprintf("reads %s in place of %s. On another cluster the old backlog stays unread, and the group begins at start: %s", next, old, next.Start),
			"If it is another cluster, move the producers, "+c.waitUntil("no backlog", name)+", and set start to a time before the move",
			"Otherwise, if start is latest, "+startBefore, deleteMapping, beforeOffsets)
	case old.Start != next.Start && old.stream() == next.stream() && old.Group == next.Group:
		c.warn(field+".kafka.start", "changes, which replaces the mapping, and Lambda refuses the new one while the old one has the group. A group that has offsets ignores start",
			"If start is latest, "+startBefore, deleteMapping, beforeOffsets)
	default:
		c.forbid(field, fmt.Sprintf("is to read %s, but Lambda cannot change what a mapping reads, and it would stay on %s", next.withGroup(), old.withGroup()),
			"Put "+name+" back as it was", "Add a consumer with a new name and the new settings, and deploy",
			fmt.Sprintf("When %s has no backlog, remove it and give the new one `formerly: [%[1]s]`", name))
	}
}

// compareRemoved finds the hazards for a consumer that was removed or renamed.
func (c *comparison) compareRemoved(name string, old consumerRecord) {
	field, harm := "consumers."+name, "is removed. "
	successor, found := c.successorOf(name, old)
	if found {
		harm = "is renamed to " + successor + ". "
	}
	next := c.next.Consumers[successor].Source
	// A position in a Kinesis or DynamoDB stream belongs to the mapping, so a successor cannot take it over.
	sameBroker := found && old.Source.Kind != message.SQS && !isStream(old.Source.Kind) && old.Source.stream() == next.stream()
	// A successor that takes over the broker's position also takes the backlog, so producers need not stop.
	takesOver := sameBroker && old.Source.Group == next.Group
	if _, deployed := c.old.Consumers[successor]; sameBroker && !deployed && (!takesOver || next.Start == "latest") {
		c.forbidKafkaRename(name, successor, old.Source, next)
		return
	}
	harm += stranded(old.Queues)
	steps := []string{"Stop its producers or move them, and " + c.drained(name, old.Source)}
	if _, deployed := c.old.Consumers[successor]; !deployed && isStream(next.Kind) && next.Address != "" {
		harm += ". " + successor + " gets a new mapping. " + restartsAt(next)
		steps = append(steps, "Make sure that its handler can take those records twice, or on Kinesis set start to the time when the producers stopped")
	}
	if takesOver {
		steps = []string{deleteMapping, "Then " + c.waitUntil(idle, name)}
	}
	if old.StrictOrder {
		harm += ". Its parked messages would never run"
		steps = slices.Insert(steps, 0, releaseKeys)
	}
	if old.Table.Name != "" {
		harm += ". Its table " + old.Table.Name + " would leave the stack"
		steps = append(steps, "Plan to copy the table's items, as a consumer with a new name gets an empty table")
	}
	heir, _ := c.plan.Consumer(successor)
	if !slices.Contains(heir.Formerly, name) {
		steps = append(steps, "To replay its letters later, give the consumer that takes its place `formerly: ["+name+"]`")
	}
	if q := heir.SQS; q != nil && q.Existing != nil && q.Existing.Configure && q.Existing.ARN == old.Source.Address {
		steps = append(steps, "Remove the redrive policy of "+q.Existing.ARN+". It names the old DLQ, and the deploy fails rather than replace it")
	}
	deploy := "Deploy"
	if takesOver && old.Source.Kind == message.Kafka {
		deploy = beforeOffsets
	}
	c.warn(field, harm, append(steps, deploy+", then delete the old queues")...)
}

// forbidKafkaRename refuses a rename after which the consumer would not go on from where it stopped.
func (c *comparison) forbidKafkaRename(name, successor string, old, next sourceRecord) {
	harm := "With start: latest, a partition that has no offset yet would skip the records that arrive during the deploy"
	if old.Group != next.Group {
		harm = fmt.Sprintf("Its Kafka group would change from %s to %s, which has no offsets: it would begin at start: %s, and skip or repeat records",
			old.Group, next.Group, next.Start)
	}
	steps := []string{fmt.Sprintf("Give %s `kafka.group_id: %s` and `formerly: [%s]`", successor, old.Group, name)}
	if next.Start == "latest" {
		steps = append(steps, "Set its kafka.start to the present time, such as 2026-12-01T09:00:00Z")
	}
	c.forbid("consumers."+name, "is renamed to "+successor+". "+harm, append(steps, "Run synth again for the remaining steps")...)
}

// successorOf returns the consumer that replaces a removed one.
// That is the consumer that lists name under formerly, or else a new consumer with the same source.
func (c *comparison) successorOf(name string, old consumerRecord) (successor string, found bool) {
	for _, candidate := range c.plan.Consumers {
		if slices.Contains(candidate.Formerly, name) {
			return candidate.Name, true
		}
		source := c.next.Consumers[candidate.Name].Source
		_, deployed := c.old.Consumers[candidate.Name]
		if !deployed && source.Address != "" && source.stream() == old.Source.stream() && (successor == "" || source.Group == old.Source.Group) {
			successor = candidate.Name
		}
	}
	return successor, successor != ""
}

// stream returns only the fields that say where the messages are.
func (s sourceRecord) stream() sourceRecord {
	s.KMSKey, s.Group, s.Start = "", "", ""
	return s
}

// String describes the source for an error message.
func (s sourceRecord) String() string {
	switch {
	case s.Address == create:
		return fmt.Sprintf("topic %s on the stage's cluster", s.Topic)
	case s.Topic != "":
		return fmt.Sprintf("topic %s on %s", s.Topic, s.Address)
	case s.Queue != "":
		return fmt.Sprintf("queue %s of virtual host %s on %s", quote(s.Queue), s.VirtualHost, s.Address)
	case s.Address != "":
		return s.Address
	case s.Kind == message.Kinesis:
		return "the stream that the stage creates"
	default:
		return "the queue that the stage creates"
	}
}

func (s sourceRecord) withGroup() string {
	if s.Group == "" {
		return s.String()
	}
	return s.String() + " as group " + s.Group
}
