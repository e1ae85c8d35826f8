package kafka

import (
	"maps"
	"time"
)

// progressLifetime is how long a failed batch is remembered. Lambda retries one
// within seconds. If the same records come much later, another process has
// committed them and someone has since rewound the group, so they must run again.
const progressLifetime = time.Minute

// progress remembers, by message ID, the records that were finished or diverted in
// batches that had to fail. Lambda redelivers a failed batch whole, and without this
// each try would run and divert the same records again.
//
// It is only a shortcut. The retry may reach another process, and this one may get
// other partitions' batches in between.
type progress map[string]pastRecord

type pastRecord struct {
	// sentTicket is the ticket that the record's envelope carried, or 0.
	sentTicket int64
	failedAt   time.Time
}

// resume marks the records that need nothing more.
func (p progress) resume(entries []entry, now time.Time) {
	maps.DeleteFunc(p, func(_ string, r pastRecord) bool { return now.Sub(r.failedAt) > progressLifetime })
	if len(p) == 0 {
		return
	}
	last := map[string]*entry{}
	for i := range entries {
		last[entries[i].OrderingKey] = &entries[i]
	}
	for i := range entries {
		d := &entries[i]
		past, found := p[d.Message.ID]
		// Another process may have raised the hold since and sent no envelope with the new ticket.
		// The key's last record is then sent again, to release the hold.
		if found && (d.held.Ticket == 0 || d.held.Ticket == past.sentTicket || d != last[d.OrderingKey]) {
			d.diverted, d.sentTicket = true, past.sentTicket
		}
	}
}

// remember records how far a batch got before it had to fail.
func (p progress) remember(entries []entry, now time.Time) {
	for i := range entries {
		if d := &entries[i]; d.committable() {
			p[d.Message.ID] = pastRecord{d.sentTicket, now}
		}
	}
}

// forget drops the records of a batch that is about to be committed.
func (p progress) forget(entries []entry) {
	for i := 0; i < len(entries) && len(p) > 0; i++ {
		delete(p, entries[i].Message.ID)
	}
}
