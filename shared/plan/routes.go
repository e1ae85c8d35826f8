package plan

import (
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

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
	l.passOnUnwrapSNS(d)
}

// passOnUnwrapSNS makes d's dead-letter handlers, and theirs, unwrap SNS notifications in the letters that they get, if d does.
// A letter holds the message as it was delivered, so a notification would otherwise reach them as a zero Body.
func (l *linker) passOnUnwrapSNS(d *draft) {
	if !d.Handling.UnwrapSNS && !d.Handling.UnwrapSNSInLetters {
		return
	}
	for _, route := range d.Routes {
		if handler := l.draftOf(route.To); !handler.Handling.UnwrapSNSInLetters && !handler.choseUnwrapSNS {
			handler.Handling.UnwrapSNSInLetters = true
			l.passOnUnwrapSNS(handler)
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
