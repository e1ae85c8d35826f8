package console

import (
	"fmt"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/source/registry"

	"github.com/siding-dlq/siding/shared/message"
)

// section is a titled list of what is known of a letter.
type section struct {
	Title string
	Facts []fact
}

type fact struct {
	Name, Value string
	// URL links to related letters. Remark is Siding's own note, styled apart from the message's text.
	URL, Remark string
}

func newSection(title string, facts ...fact) section {
	return section{title, slices.DeleteFunc(facts, func(f fact) bool { return f.Value+f.Remark == "" })}
}

func plain(name, value string) fact { return fact{Name: name, Value: value} }

func moment(name string, t time.Time) fact {
	if t.IsZero() {
		return fact{}
	}
	return plain(name, clock(t))
}

func remark(name, text string, applies bool) fact {
	if !applies {
		return fact{}
	}
	return fact{Name: name, Remark: text}
}

func sectionsOf(l shownLetter) []section {
	m, o := l.Message, l.Message.Origin
	origin := registry.KindOfOrigin(o).Describe(o)
	sameKey := search{"consumer": l.Consumer, "key": m.Key}
	if l.Masked {
		sameKey = search{"consumer": l.Consumer, keyOfFilter: l.Consumer + "/" + l.ID}
	}
	sections := []section{newSection("Letter",
		fact{Name: "Consumer", Value: l.Consumer, URL: search{"consumer": l.Consumer}.URL("/")},
		fact{Name: "Cause", Value: l.CauseID, URL: search{"cause": l.CauseID}.URL("/letters")},
		fact{Name: "Key", Value: m.Key, URL: sameKey.URL("/letters")},
		remark("Key", "empty", origin.EmptyKey),
		fact{Name: "Copy of", Value: o.CopyOf, URL: letterURL(l.Consumer, o.CopyOf)},
		moment("Sent", o.SentAt), moment("Failed", l.FailedAt),
		remark("Failed in", fmt.Sprint("replay ", l.Replay), l.Replay > 0),
		plain("Trace", m.TraceHeader),
	)}
	if d := o.DeadLetter; d.Consumer != "" {
		sections = append(sections, newSection("Dead letter of another consumer",
			plain("Consumer", d.Consumer), fact{Name: "Letter", Value: d.ID, URL: letterURL(d.Consumer, d.ID)},
			plain("Reason", d.Reason), plain("Error", d.Error), plain("Attempts", number(d.Attempts)), moment("Failed", d.FailedAt),
		))
	}
	for _, s := range origin.Sections {
		var facts []fact
		for _, f := range s.Facts {
			facts = append(facts, fact{Name: f.Name, Value: f.Value, Remark: f.Remark}, moment(f.Name, f.At))
		}
		sections = append(sections, newSection(s.Title, facts...))
	}
	sections = append(sections, attributesOf(m), newSection("Function",
		plain("Name", l.Function.Name), plain("Version", l.Function.Version), plain("Build", l.Function.Build), plain("Request", l.Function.RequestID),
	))
	return slices.DeleteFunc(sections, func(s section) bool { return len(s.Facts) == 0 })
}

func attributesOf(m message.Message) section {
	s := section{Title: "Headers"}
	if m.Origin.Source == message.SQS {
		s.Title = "Attributes"
	}
	for _, a := range m.Attributes {
		f := fact{Name: a.Name, Value: a.Value, Remark: a.Type}
		if a.Null {
			f.Remark = "null"
		} else if a.Value == "" {
			f.Remark = "empty"
		}
		s.Facts = append(s.Facts, f)
	}
	return s
}
