package kafka

// progress is the records that were finished or diverted in the last batch, if
// that had to fail. Lambda brings a failed batch back whole, and usually to the
// same process. Without this, each try would add another copy of each diverted
// record, and a batch too long to divert in one invocation would never pass.
//
// The value is the ticket that the record's envelope carried, or 0.
type progress map[recordID]int64

// recordID has the timestamp because a topic that is created again repeats its IDs.
type recordID struct {
	id        string
	timestamp int64
}

func (d *delivery) recordID() recordID {
	return recordID{d.Message.ID, d.Message.Origin.Kafka.Timestamp}
}

// resume marks the records that need nothing more.
func (p progress) resume(deliveries []delivery) {
	if len(p) == 0 {
		return
	}
	last := map[string]*delivery{}
	for i := range deliveries {
		last[deliveries[i].Lane] = &deliveries[i]
	}
	for i := range deliveries {
		d := &deliveries[i]
		carried, passed := p[d.recordID()]
		// Another process may have raised the hold since and sent nothing with its
		// ticket. The key's last record then goes again, to release it.
		if passed && (d.ticket == 0 || d.ticket == carried || d != last[d.Lane]) {
			d.diverted, d.carried = true, carried
		}
	}
}

func progressOf(deliveries []delivery) progress {
	p := progress{}
	for i := range deliveries {
		if d := &deliveries[i]; d.passed() {
			p[d.recordID()] = d.carried
		}
	}
	return p
}
