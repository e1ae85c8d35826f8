package plan

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// linker resolves references between the parts of a stage, such as subscribe and publishes_to.
type linker struct {
	*Plan
	// drafts are sorted by name, once their names are checked.
	drafts  []*draft
	adopted []adoptedDraft
	// topicFields are where the topics were read from, by name.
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

// nameOrSection reads a list's item that is either a name, or a mapping with
// that name under key and some other settings.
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

// readRoutes reads a consumer's dead-letter handlers.
func (l *linker) readRoutes(d *draft) {
	f := d.fields["on_dead_letter"]
	items := f.names()
	if len(items) > 0 && d.ArchiveMapping == nil {
		f.refuse("needs archiving, as a letter is passed on once it is archived; remove `archive: false`")
		return
	}
	for _, item := range items {
		name, more := nameOrSection(item, "consumer", "reasons")
		handler := l.draftOf(oneOf(name, "", l.consumerNames()...))
		switch {
		case handler == nil:
		case handler.Intake.DeadLetters:
			name.refuse("cannot be %s, which has %s.dead_letters and runs no handler", quote(handler.Name), handler.brokerField.name)
		case slices.ContainsFunc(d.Routes, func(r settings.Route) bool { return r.To == handler.Name }):
			name.refuse("%s is listed twice", quote(handler.Name))
		default:
			d.Routes = append(d.Routes, settings.Route{To: handler.Name, FIFO: handler.ordered, Reasons: readReasons(more["reasons"])})
			if reach := &l.Archiver.Reach; !slices.Contains(reach.Spills, handler.Name) {
				reach.Send, reach.Spills = append(reach.Send, handler.Retry), append(reach.Spills, handler.Name)
			}
		}
	}
}

func readReasons(f *field) []letter.Reason {
	known := letter.Reasons()
	var reasons []letter.Reason
	for _, item := range f.items() {
		if reason := oneOf(item, "", known...); !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	if f.isSet() && len(reasons) == 0 && valid(f) {
		f.refuse("needs a list of one or more of %s; leave it out for all", strings.Join(asStrings(known), ", "))
	}
	return reasons
}

// checkCycles refuses a cycle of dead-letter handlers, which could pass a letter on for ever. It
// ignores their reasons filters, as a message may fail for a different reason each time.
func (l *linker) checkCycles() {
	seen := map[string]bool{}
	var visit func(path []string)
	visit = func(path []string) {
		d := l.draftOf(path[len(path)-1])
		if seen[d.Name] {
			return
		}
		seen[d.Name] = true
		for _, route := range d.Routes {
			next := append(slices.Clone(path), route.To)
			if start := slices.Index(path, route.To); start >= 0 {
				d.fields["on_dead_letter"].refuse("makes a cycle, in which a letter could go round for ever: %s", strings.Join(next[start:], " -> "))
			}
			visit(next)
		}
	}
	for _, d := range l.drafts {
		visit([]string{d.Name})
	}
}
