package handoff

import "github.com/siding-dlq/siding/shared/message"

// Seal returns the body and the attribute that an envelope has on a retry queue.
// It never spills, so the body may be more than SQS takes.
func (e Envelope) Seal() (body string, kind message.Attribute, err error) {
	data, err := message.Marshal(e.stored())
	return string(data), message.Attribute{Name: kindAttribute, Type: "String", Value: string(KindEnvelope)}, err
}
