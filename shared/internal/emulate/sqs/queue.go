package sqs

import (
	"cmp"
	"container/list"
	"time"
)

type state int

const (
	visible state = iota
	delayed
	inFlight
)

// content is the part of a message that survives a move to a dead-letter queue.
type content struct {
	id, body, bodyMD5        string
	attributes               map[string]attribute
	groupID, deduplicationID string
	trace                    string
	// sourceARN is the queue that a redrive policy moved it from.
	sourceARN               string
	sentAt, firstReceivedAt time.Time
	receives                int
}

type message struct {
	content
	sequence              uint64
	state                 state
	visibleAt, receivedAt time.Time

	group                 *group
	element               *list.Element
	hiddenIndex, ageIndex int
	// pastLookAhead is the message's element in queue.pastLookAhead, or nil if it is not in that list.
	pastLookAhead *list.Element
}

// group holds messages that are delivered in order. On a standard queue each
// message is a group of its own.
type group struct {
	messages list.List
	inFlight int
	// head is the first message's sequence number. It does not change while the group is in the ready heap.
	head       uint64
	readyIndex int
}

// queue keeps its messages in heaps, so that no call scans the backlog.
type queue struct {
	name string
	config
	createdAt, modifiedAt time.Time

	messages map[uint64]*message
	groups   map[string]*group
	count    [inFlight + 1]int
	ready    indexedHeap[*group]
	hidden   indexedHeap[*message]
	byAge    indexedHeap[*message]
	// pastLookAhead holds the messages of a FIFO queue that cannot be received yet, because at
	// least lookAhead messages are ahead of them. It is oldest first.
	pastLookAhead list.List
	lookAhead     int
	peakInFlight  int
	// recent holds the sends within the deduplication window, oldest first. recentResults maps
	// each send's key to its result.
	recent        []recentSend
	recentResults map[string]result
	// changed is non-nil while a long poll waits, and closed to wake it.
	changed chan struct{}
}

func newQueue(name string, c config, lookAhead int, now time.Time) *queue {
	return &queue{
		name: name, config: c, lookAhead: lookAhead, createdAt: now, modifiedAt: now,
		messages:      map[uint64]*message{},
		groups:        map[string]*group{},
		recentResults: map[string]result{},
		ready: indexedHeap[*group]{
			before: func(a, b *group) bool { return a.head < b.head },
			index:  func(g *group) *int { return &g.readyIndex },
		},
		hidden: indexedHeap[*message]{
			before: func(a, b *message) bool { return a.visibleAt.Before(b.visibleAt) },
			index:  func(m *message) *int { return &m.hiddenIndex },
		},
		byAge: indexedHeap[*message]{
			before: func(a, b *message) bool { return a.sentAt.Before(b.sentAt) },
			index:  func(m *message) *int { return &m.ageIndex },
		},
	}
}

// advance brings the queue up to the time now. It deletes messages whose retention has ended, makes
// messages visible if their delay or visibility timeout has ended, and forgets old deduplication ids.
func (q *queue) advance(now time.Time) {
	cutoff := now.Add(-seconds(q.number(attrRetention)))
	for m, ok := q.byAge.first(); ok && !m.sentAt.After(cutoff); m, ok = q.byAge.first() {
		q.remove(m)
	}
	for m, ok := q.hidden.first(); ok && !m.visibleAt.After(now); m, ok = q.hidden.first() {
		q.setState(m, visible, now)
	}
	for len(q.recent) > 0 && now.Sub(q.recent[0].at) >= deduplicationWindow {
		delete(q.recentResults, q.recent[0].key)
		q.recent = q.recent[1:]
	}
}

func (q *queue) add(c content, sequence uint64) *message {
	g := q.groups[c.groupID]
	if g == nil {
		g = &group{}
		if q.fifo {
			q.groups[c.groupID] = g
		}
	}
	m := &message{content: c, sequence: sequence, group: g}
	m.element = g.messages.PushBack(m)
	if q.fifo && len(q.messages) >= q.lookAhead {
		m.pastLookAhead = q.pastLookAhead.PushBack(m)
	}
	q.messages[sequence] = m
	q.byAge.add(m)
	q.addToCounts(m, 1)
	q.updateReady(g)
	return m
}

func (q *queue) remove(m *message) {
	q.addToCounts(m, -1)
	q.hidden.remove(m)
	q.byAge.remove(m)
	delete(q.messages, m.sequence)
	m.group.messages.Remove(m.element)
	if m.group.messages.Len() == 0 {
		delete(q.groups, m.groupID)
	}
	q.updateReady(m.group)

	// If m was in pastLookAhead, remove it. Otherwise m has made room, so the oldest message in that list leaves it.
	if leaving := cmp.Or(m.pastLookAhead, q.pastLookAhead.Front()); leaving != nil {
		next := q.pastLookAhead.Remove(leaving).(*message)
		next.pastLookAhead = nil
		q.updateReady(next.group)
	}
}

func (q *queue) setState(m *message, to state, visibleAt time.Time) {
	q.addToCounts(m, -1)
	q.hidden.remove(m)
	m.state, m.visibleAt = to, visibleAt
	q.addToCounts(m, 1)
	if to != visible {
		q.hidden.add(m)
		if m.hiddenIndex == 1 {
			q.wake() // a long poll now has less time to sleep
		}
	}
	q.updateReady(m.group)
}

func (q *queue) addToCounts(m *message, change int) {
	q.count[m.state] += change
	if m.state == inFlight {
		m.group.inFlight += change
		q.peakInFlight = max(q.peakInFlight, q.count[inFlight])
		if change < 0 && len(q.ready.items) > 0 {
			q.wake() // a long poll may be waiting at the in-flight limit
		}
	}
}

// updateReady keeps g in the ready heap exactly while a receive may take from it.
func (q *queue) updateReady(g *group) {
	q.ready.remove(g)
	if g.messages.Len() == 0 || g.inFlight > 0 {
		return
	}
	if first := g.messages.Front().Value.(*message); first.state == visible && first.pastLookAhead == nil {
		g.head = first.sequence
		q.ready.add(g)
		q.wake()
	}
}

func (q *queue) wake() {
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}
