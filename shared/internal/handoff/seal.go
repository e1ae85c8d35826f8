package handoff

import "github.com/siding-dlq/siding/shared/message"

// Seal encodes e as it appears on a retry queue, and returns the body and the attribute that marks it as an envelope. It never
// spills, so the body may be too big for SQS.
func (e Envelope) Seal() (body string, kind message.Attribute, err error) {
	data, err := message.Marshal(e.stored())
	return string(data), message.Attribute{Name: kindAttribute, Type: "String", Value: string(KindEnvelope)}, err
}
