package rabbitmq

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/message"
)

// Describe implements source.Kind.
func (Kind) Describe(o message.Origin) source.Description {
	r := o.RabbitMQ
	redelivered, properties := source.Fact{Name: "Redelivered"}, source.Fact{Name: "Properties", Value: r.Properties}
	if r.Redelivered {
		redelivered.Remark = "yes"
	}
	d := source.Description{
		Sections: []source.Section{{Title: "From RabbitMQ", Facts: []source.Fact{
			{Name: "Queue", Value: r.Queue}, {Name: "Virtual host", Value: r.VirtualHost}, redelivered, {Name: "Broker", Value: o.ARN}, properties,
		}}},
	}
	if death := r.Death; death.Reason != "" {
		d.Sections = append(d.Sections, source.Section{Title: "Dead-lettered by the broker", Facts: []source.Fact{
			{Name: "Reason", Value: death.Reason},
			{Name: "Queue", Value: death.Queue},
			{Name: "Exchange", Value: cmp.Or(death.Exchange, "(default)")},
			{Name: "Routing keys", Value: strings.Join(death.RoutingKeys, ", ")},
			{Name: "Times", Value: fmt.Sprint(death.Count)},
		}})
	}
	return d
}

// Position implements source.Kind. RabbitMQ does not number its messages.
func (Kind) Position(message.Origin) (stream, sequence string) { return "", "" }
