package sqs

import "time"

// NextChange returns the next instant at which a hidden or delayed message
// becomes visible, and false if there is none. A simulation skips ahead to it.
func (s *Server) NextChange() (next time.Time, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	for _, q := range s.queues {
		q.advance(now)
		if m, hidden := q.hidden.first(); hidden && (!ok || m.visibleAt.Before(next)) {
			next, ok = m.visibleAt, true
		}
	}
	return next, ok
}

// Contents returns how many messages the named queue holds, in any state, and
// whether a receive would find one.
func (s *Server) Contents(name string) (messages int, ready bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q, ok := s.queues[name]
	if !ok {
		return 0, false
	}
	q.advance(s.now())
	_, ready = q.ready.first()
	return len(q.messages), ready && q.count[inFlight] < s.limits.InFlight
}

// PeakInFlight returns the most messages that the named queue has had in flight at once.
func (s *Server) PeakInFlight(name string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if q, ok := s.queues[name]; ok {
		return q.peakInFlight
	}
	return 0
}
