package plan

// readStrictOrder must come after the source and the archive have been read.
func (d *draft) readStrictOrder() {
	f := d.fields["strict_order"]
	if d.Handling.StrictOrder = f.boolean(false); !d.Handling.StrictOrder {
		return
	}
	if !d.ordered {
		f.refuse("needs a source with an order: a FIFO queue, or Kafka, Kinesis or DynamoDB without ordered: false")
	}
	if d.ArchiveMapping == nil {
		f.refuse("cannot go with archive: false, since a key is released by replaying or discarding its archived letter")
	}
}
