package plan

import (
	"cmp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// linker resolves references between the parts of a stage, such as subscribe and publishes_to.
type linker struct {
	*Plan
	// drafts are sorted by name, once their names are checked.
	drafts  []*draft
	adopted []adoptedDraft
	// topicFields holds each topic's entry in the stage file, by name.
	topicFields map[string]*field
}

func (l *linker) link(stage section) {
	l.checkNames()
	slices.SortFunc(l.drafts, func(a, b *draft) int { return cmp.Compare(a.Name, b.Name) })
	// Stop at an invalid name, as later errors would print it unquoted.
	if !l.readTopics(stage["topics"]) || slices.ContainsFunc(l.consumerNames(), isInvalidName) {
		return
	}
	l.readFormerNames()
	l.linkTableStreams()
	l.subscribeAll()
	for _, d := range l.drafts {
		l.readRoutes(d)
		l.readPublishesTo(d)
		l.addToTimer(d.Consumer)
	}
	l.checkCycles()
	l.linkMasks()
	publishTo := l.readPublish(stage["publish"])
	l.Consumers = collect(l.drafts, func(d *draft) Consumer { return d.Consumer })
	l.addWatcher()
	l.linkFailures()
	l.linkAdopted()
	l.checkSizes(stage["consumers"], publishTo)
	l.checkFit(stage["consumers"])
}

func isInvalidName(name string) bool {
	return len(name) > maxFunctionName || !nameFormat.pattern().MatchString(name)
}

// names returns the items of a list of consumers or topics.
func (f *field) names() []*field {
	items := f.items()
	if len(items) > maxConsumers+maxTopics {
		f.refuse("has %d entries, which is more than a stage has consumers and topics", len(items))
		return nil
	}
	return items
}

func (l *linker) draftOf(name string) *draft {
	if i := slices.IndexFunc(l.drafts, func(d *draft) bool { return d.Name == name }); i >= 0 {
		return l.drafts[i]
	}
	return nil
}

func (l *linker) consumerNames() []string {
	return collect(l.drafts, func(d *draft) string { return d.Name })
}

// nameOrSection reads a list item that is either a plain name or a mapping. In a mapping, the name is under the given key, beside
// the other settings.
func nameOrSection(item *field, key string, others ...string) (name *field, more section) {
	if item.is(yaml.ScalarNode) {
		more = section{}
		for _, other := range others {
			more[other] = item.child(other, item.line, nil)
		}
		return item, more
	}
	s := item.section(append([]string{key}, others...)...)
	return s[key].require("the name of a " + key), s
}

func (l *linker) addToTimer(c Consumer) {
	if c.Timer == nil {
		return
	}
	if l.Timer == nil {
		l.Timer = &Function{Name: l.timerName(), Package: TimerPackage, MemoryMB: timerMemoryMB, Timeout: timerTimeout, MayLoop: true}
	}
	l.Timer.Reach.Send = append(l.Timer.Reach.Send, c.Retry, *c.Timer)
	l.Timer.Reach.Spills = append(l.Timer.Reach.Spills, c.Name)
}
