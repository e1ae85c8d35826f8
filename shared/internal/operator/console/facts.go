package console

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// section is a titled list of what is known of a letter.
type section struct {
	Title string
	Facts []fact
}

type fact struct {
	Name, Value string
	// URL leads to the letters that share the value. Remark is ours, not the message's.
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

func sectionsOf(l letter.Letter) []section {
	m, o := l.Message, l.Message.Origin
	sections := []section{newSection("Letter",
		fact{Name: "Consumer", Value: l.Consumer, URL: search{"consumer": l.Consumer}.URL("/")},
		fact{Name: "Cause", Value: l.CauseID, URL: search{"cause": l.CauseID}.URL("/letters")},
		fact{Name: "Key", Value: m.Key, URL: search{"consumer": l.Consumer, "key": m.Key}.URL("/letters")},
		remark("Key", "empty", o.Kafka.EmptyKey),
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
	sections = append(append(sections, sourceOf(o)...), attributesOf(m), newSection("Function",
		plain("Name", l.Function.Name), plain("Version", l.Function.Version), plain("Build", l.Function.Build), plain("Request", l.Function.RequestID),
	))
	return slices.DeleteFunc(sections, func(s section) bool { return len(s.Facts) == 0 })
}

func sourceOf(o message.Origin) []section {
	switch k, r := o.Kafka, o.RabbitMQ; o.Source {
	case message.Kafka:
		return []section{newSection("From Kafka",
			plain("Topic", k.Topic), plain("Partition", fmt.Sprint(k.Partition)), plain("Offset", fmt.Sprint(k.Offset)),
			fact{Name: "Timestamp", Value: fmt.Sprint(k.Timestamp), Remark: k.TimestampType},
			plain("Cluster", o.ARN), plain("Brokers", k.BootstrapServers), plain("Other fields", k.Extra),
		)}
	case message.RabbitMQ:
		sections := []section{newSection("From RabbitMQ",
			plain("Queue", r.Queue), plain("Virtual host", r.VirtualHost), remark("Redelivered", "yes", r.Redelivered),
			plain("Broker", o.ARN), plain("Properties", r.Properties),
		)}
		if d := r.Death; d.Reason != "" {
			sections = append(sections, newSection("Dead-lettered by the broker",
				plain("Reason", d.Reason), plain("Queue", d.Queue), plain("Exchange", d.Exchange),
				plain("Routing keys", strings.Join(d.RoutingKeys, ", ")), plain("Times", fmt.Sprint(d.Count)),
			))
		}
		return sections
	default:
		facts, system := []fact{plain("Queue", o.ARN)}, o.SQS.All()
		for _, name := range slices.Sorted(maps.Keys(system)) {
			facts = append(facts, systemFact(name, system[name]))
		}
		return []section{newSection("From SQS", facts...)}
	}
}

// systemFact puts one of SQS's own attributes in plain words.
func systemFact(name, value string) fact {
	switch name {
	case "SentTimestamp", "MessageGroupId", "AWSTraceHeader":
		return fact{} // the letter's own section has it
	case "ApproximateReceiveCount":
		return plain("Receives", value)
	case "ApproximateFirstReceiveTimestamp":
		if milliseconds, err := strconv.ParseInt(value, 10, 64); err == nil {
			return moment("First received", time.UnixMilli(milliseconds))
		}
	}
	return plain(strings.TrimPrefix(name, "Message"), value)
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
