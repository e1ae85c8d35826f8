package handoff

// maxPackBytes limits the total size of the messages in a packed envelope. Escaping can make a message six times as long, and
// ten envelopes must still fit in one Lambda event.
const maxPackBytes = 80 << 10

// Pack combines one key's envelopes, in order, into as few envelopes as it can. Each holds at most limit records.
func Pack(envelopes []Envelope, limit int) (packs []Envelope) {
	bytes := 0
	for _, e := range envelopes {
		size := e.size()
		if n := len(packs); n > 0 && len(packs[n-1].Followers)+1 < limit && bytes+size <= maxPackBytes {
			packs[n-1].Followers, bytes = append(packs[n-1].Followers, e), bytes+size
		} else {
			packs, bytes = append(packs, e), size
		}
	}
	return packs
}

// size estimates an envelope's length before escaping.
func (e Envelope) size() int {
	const perRecord, perAttribute = 512, 32
	m, last := e.Message, e.History.Last()
	size := perRecord + len(m.ID) + len(m.Body) + len(m.Key) + len(m.Origin.Kafka.Extra) + len(last.Error) + len(last.Stack)
	if crash := e.History.Crash; crash != nil {
		size += len(crash.Error) + len(crash.Stack)
	}
	for _, a := range m.Attributes {
		size += perAttribute + len(a.Name) + len(a.Value)
	}
	return size
}

// Records returns the envelope's own message and then its followers.
func (e Envelope) Records() []Envelope {
	followers := e.Followers
	e.Followers = nil
	return append([]Envelope{e}, followers...)
}
