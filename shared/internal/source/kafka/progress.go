package kafka

// progress remembers the records that were finished or diverted in a batch that had to fail.
// Lambda redelivers a failed batch whole, usually to the same process. Without this, each try
// would divert the same records again, and a batch too long to divert in one invocation would
// never finish.
//
// The value is the ticket that the record's envelope carried, or 0.
type progress map[recordID]int64

// recordID has the timestamp because a topic that is created again repeats its IDs.
type recordID struct {
	id        string
	timestamp int64
}

func (d *entry) recordID() recordID {
	return recordID{d.Message.ID, d.Message.Origin.Kafka.Timestamp}
}

// resume marks the records that need nothing more.
func (p progress) resume(entries []entry) {
	if len(p) == 0 {
		return
	}
	last := map[string]*entry{}
	for i := range entries {
		last[entries[i].OrderingKey] = &entries[i]
	}
	for i := range entries {
		d := &entries[i]
		sentTicket, passed := p[d.recordID()]
		// Another process may have raised the hold since and sent no envelope with the new ticket.
		// The key's last record is then sent again, to release the hold.
		if passed && (d.ticket == 0 || d.ticket == sentTicket || d != last[d.OrderingKey]) {
			d.diverted, d.sentTicket = true, sentTicket
		}
	}
}

func progressOf(entries []entry) progress {
	p := progress{}
	for i := range entries {
		if d := &entries[i]; d.committable() {
			p[d.recordID()] = d.sentTicket
		}
	}
	return p
}
