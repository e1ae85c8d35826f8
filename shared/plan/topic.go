package plan

import (
	"cmp"
	"slices"

	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	maxTopics = 50
	// maxRoutingKeys keeps a filter policy within SNS's limit of 150 values. Each pattern needs up to two values.
	maxRoutingKeys = 50
	routingWords   = `[\w:/@+=-]{1,100}(?:\.[\w:/@+=-]{1,100}){0,9}`
)

var routingKeyFormat = newFormat(routingWords+`(?:\.#)?|#\.`+routingWords,
	`a routing key such as order.placed, or one that ends in .# or starts with #. for any more words (SNS cannot match the single word of a *)`)

// readTopics reads the topics, and reports whether all are valid.
func (l *linker) readTopics(f *field) bool {
	entries := f.entries()
	if len(entries) > maxTopics {
		f.refuse("has %d entries, and a stage takes at most %d", len(entries), maxTopics)
		return false
	}
	l.topicFields = map[string]*field{}
	for _, entry := range entries {
		fifo := entry.section("fifo")["fifo"].boolean(false)
		switch {
		case isInvalidName(entry.name):
			entry.refuse("a topic's name must be at most %d %s", maxFunctionName, nameFormat.want)
		case entry.name == "alarms":
			entry.refuse("is the name of the stage's alarm topic; choose another")
		case l.draftOf(entry.name) != nil:
			entry.refuse("is also a consumer's name, so a publisher could not tell them apart; rename one of them")
		}
		l.topicFields[entry.name] = entry
		l.Topics = append(l.Topics, Topic{Name: entry.name, ResourceName: settings.TopicName(l.Stage, entry.name, fifo), FIFO: fifo})
	}
	slices.SortFunc(l.Topics, func(a, b Topic) int { return cmp.Compare(a.Name, b.Name) })
	return valid(f)
}

func (l *linker) subscribeAll() {
	allRead := true
	for _, d := range l.drafts {
		l.readSubscriptions(d)
		allRead = allRead && valid(d.fields["subscribe"])
	}
	for _, t := range l.Topics {
		if len(t.Subscriptions) == 0 && allRead {
			l.topicFields[t.Name].refuse("has no subscriber, so SNS would drop every message; add `subscribe: [%s]` to a consumer", t.Name)
		}
	}
}

func (p *Plan) topicOf(name string) *Topic {
	if i := slices.IndexFunc(p.Topics, func(t Topic) bool { return t.Name == name }); i >= 0 {
		return &p.Topics[i]
	}
	return nil
}

func (p *Plan) topicNames() []string {
	return collect(p.Topics, func(t Topic) string { return t.Name })
}

func readRoutingKeys(f *field) settings.RoutingKeys {
	if !f.isSet() {
		return nil
	}
	keys := union(nil, f.texts(routingKeyFormat))
	if len(keys) > maxRoutingKeys {
		f.refuse("has %d entries, and a subscription takes at most %d", len(keys), maxRoutingKeys)
	}
	return keys
}

// subscribe adds a subscription and updates the topic's Intake. The topic allows the shortest MaxDelay
// of its subscribers, and any routing key that one of them wants.
func (t *Topic) subscribe(c Consumer, keys settings.RoutingKeys, filter map[string]any) {
	in := &t.Intake
	switch {
	case len(t.Subscriptions) == 0:
		in.MaxDelay, in.RoutingKeys = c.Intake.MaxDelay, keys
	case len(keys) == 0 || len(in.RoutingKeys) == 0:
		in.RoutingKeys = nil
	default:
		in.RoutingKeys = union(in.RoutingKeys, keys)
	}
	in.MaxDelay = min(in.MaxDelay, c.Intake.MaxDelay)
	t.Subscriptions = append(t.Subscriptions, Subscription{Consumer: c.Name, Queue: c.SQS.Queue, DLQ: c.DLQ, RoutingKeys: keys, Filter: filter})
}

// FilterPolicy returns the subscription's filter on message attributes, ready to encode as JSON.
// It returns nil if the subscription takes every message.
func (s Subscription) FilterPolicy() map[string]any {
	if len(s.RoutingKeys) == 0 {
		return s.Filter
	}
	var values []any
	for _, rule := range s.RoutingKeys.Rules() {
		if !slices.Contains(values, any(rule.Exact)) {
			values = append(values, rule.Exact)
		}
		if rule.Prefix != "" {
			values = append(values, map[string]any{"prefix": rule.Prefix})
		}
		if rule.Suffix != "" {
			values = append(values, map[string]any{"suffix": rule.Suffix})
		}
	}
	return map[string]any{message.AttributeRoutingKey: values}
}
