package plan

import "slices"

// HasFailureBucket reports whether the stage needs a bucket for the records that a mapping gives up on.
func (p *Plan) HasFailureBucket() bool {
	return slices.ContainsFunc(p.Consumers, Consumer.usesFailureBucket)
}

func (c Consumer) usesFailureBucket() bool {
	return c.Stream != nil || (c.Kafka != nil && c.Kafka.WatchOversize)
}

// linkFailures gives the archiver the access that it needs to turn the failure bucket's records into letters.
func (p *Plan) linkFailures() {
	for _, c := range p.Consumers {
		if reach := &p.Archiver.Reach; c.usesFailureBucket() {
			reach.Send, reach.Spills = append(reach.Send, c.DLQ), append(reach.Spills, c.Name)
		}
	}
}
