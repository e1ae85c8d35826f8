package plan

import (
	"encoding/json"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/siding-dlq/siding/shared/settings"
)

// maxFilterDepth is deeper than any filter policy that SNS accepts. It stops the recursion if a YAML alias contains itself.
const maxFilterDepth = 12

var snsTopicFormat = newFormat(`arn:`+partitionPattern+`:sns:`+regionPattern+`:\d{12}:(?:[\w-]{1,256}|[\w-]{1,251}\.fifo)`,
	"the ARN of an SNS topic (arn:aws:sns:REGION:ACCOUNT:NAME)")

func (l *linker) readSubscriptions(d *draft) {
	f := d.fields["subscribe"]
	items := f.names()
	switch {
	case len(items) == 0:
		return
	case d.SQS == nil:
		f.refuse("needs an SQS queue as the source, as SNS delivers to no broker")
		return
	case d.SQS.Existing != nil:
		f.refuse("needs a queue that the stage creates, as letting SNS in would replace the policy of sqs.arn")
		return
	}
	for _, item := range items {
		name, more := nameOrSection(item, "topic", "routing_keys", "filter")
		var t *Topic
		switch {
		case name.isSet() && strings.HasPrefix(name.node.Value, "arn:"):
			t = l.readExistingTopic(name)
		case len(l.Topics) == 0 && valid(name):
			f.refuse("names a topic, and the stage has none; declare it under topics, or give an existing topic's ARN")
			return
		default:
			t = l.topicOf(oneOf(name, "", l.topicNames()...))
		}
		switch {
		case t == nil:
		case d.ordered && !t.FIFO:
			advice := "set topics." + t.Name + ".fifo"
			if t.ARN != "" {
				advice = "remove sqs.fifo"
			}
			name.refuse("%s is a standard topic, and SNS delivers to a FIFO queue only from a FIFO topic; %s", quote(name.node.Value), advice)
		case slices.ContainsFunc(t.Subscriptions, func(s Subscription) bool { return s.Consumer == d.Name }):
			name.refuse("%s is listed twice; give one entry all of its routing_keys", quote(name.node.Value))
		default:
			t.subscribe(d.Consumer, readRoutingKeys(more["routing_keys"]), readFilter(more, t))
		}
	}
}

// readExistingTopic returns the entry of ExistingTopics for the ARN in f, adding an entry if there is none.
// It returns nil if the ARN is refused.
func (l *linker) readExistingTopic(f *field) *Topic {
	arn := l.readARN(f, snsTopicFormat)
	if !valid(f) {
		return nil
	}
	name := settings.QueueNameOf(arn)
	if i := slices.IndexFunc(l.Topics, func(t Topic) bool { return t.ResourceName == name }); i >= 0 {
		f.refuse("names a topic that this stage creates; write %s", l.Topics[i].Name)
		return nil
	}
	i := slices.IndexFunc(l.ExistingTopics, func(t Topic) bool { return t.ARN == arn })
	if i < 0 {
		i = len(l.ExistingTopics)
		l.ExistingTopics = append(l.ExistingTopics, Topic{ARN: arn, ResourceName: name, FIFO: settings.IsFIFO(name)})
	}
	return &l.ExistingTopics[i]
}

// readFilter reads a subscription's filter policy on message attributes.
func readFilter(s section, t *Topic) map[string]any {
	f := s["filter"]
	switch {
	case !f.isSet():
		return nil
	case t.ARN == "":
		f.refuse("is only for an existing topic; use routing_keys, from which a publisher can tell that no subscriber wants a message")
		return nil
	case s["routing_keys"].isSet():
		f.refuse("cannot be used with routing_keys, as a subscription has one filter policy")
		return nil
	}
	policy := map[string]any{}
	for _, entry := range f.entries() {
		conditions := collect(entry.items(), func(item *field) any { return readJSON(item, maxFilterDepth) })
		if policy[entry.name] = conditions; len(conditions) == 0 && valid(entry) {
			entry.refuse("needs a list of one or more values to match")
		}
	}
	if len(policy) == 0 && valid(f) {
		f.refuse("needs one or more attributes, each with the values to match, such as {type: [paid]}; leave it out for every message")
	}
	return policy
}

// readJSON reads a value of any shape. A scalar is read as a string unless it is a valid JSON number or boolean.
func readJSON(f *field, depth int) any {
	switch {
	case depth == 0:
		f.refuse("is nested more deeply than SNS allows")
		return nil
	case f.is(yaml.SequenceNode):
		return collect(f.items(), func(item *field) any { return readJSON(item, depth-1) })
	case f.is(yaml.MappingNode):
		object := map[string]any{}
		for _, entry := range f.entries() {
			object[entry.name] = readJSON(entry, depth-1)
		}
		return object
	}
	text, _ := f.scalar("a value to match")
	var value any
	if f.node.ShortTag() == "!!str" || json.Unmarshal([]byte(text), &value) != nil {
		return text
	}
	return value
}
