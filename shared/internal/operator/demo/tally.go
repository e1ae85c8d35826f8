package demo

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/letter"
)

// Count is what became of the messages of one kind, or of all.
type Count struct {
	Kind string `json:"kind"`
	Sent int    `json:"sent"`
	// Handled messages have a log line of a run that succeeded.
	Handled int `json:"handled"`
	// Archived messages have a letter in the archive.
	Archived int `json:"archived"`
	// Lost messages have neither.
	Lost    int             `json:"lost"`
	Reasons []letter.Reason `json:"reasons"`
}

// Tally has a count for each kind, followed by the total.
type Tally []Count

// Total is the count of all messages.
func (t Tally) Total() Count { return t[len(t)-1] }

// Check returns an error if any message was lost, or was both handled and archived.
func (t Tally) Check() error {
	switch c := t.Total(); {
	case c.Lost > 0:
		return fmt.Errorf("%d of %d messages are neither handled nor archived", c.Lost, c.Sent)
	case c.Sent != c.Handled+c.Archived:
		return fmt.Errorf("%d of %d messages are both handled and archived", c.Handled+c.Archived-c.Sent, c.Sent)
	default:
		return nil
	}
}

// count builds the tally. It looks up each message instead of comparing totals, so that a duplicate cannot hide a loss.
func count(messages []sent, log *drillLog, letters []ops.Summary) Tally {
	type identity struct{ consumer, id string }
	reasons := map[identity]letter.Reason{}
	for _, l := range letters {
		reasons[identity{l.Consumer, l.ID}] = l.Reason
	}
	var tally Tally
	for _, k := range kinds {
		tally = append(tally, Count{Kind: k.name, Reasons: []letter.Reason{}})
	}
	tally = append(tally, Count{Kind: "total", Reasons: []letter.Reason{}})
	for _, m := range messages {
		handled, reason := log.succeeded(m.name), reasons[identity{m.consumer, m.id}]
		tally[slices.IndexFunc(kinds, func(k kind) bool { return k.name == m.kind })].add(handled, reason)
		tally[len(kinds)].add(handled, reason)
	}
	return tally
}

// add counts a message. The reason argument is empty if the message has no letter.
func (c *Count) add(handled bool, reason letter.Reason) {
	c.Sent++
	if handled {
		c.Handled++
	}
	if reason != "" {
		c.Archived++
		if at, listed := slices.BinarySearch(c.Reasons, reason); !listed {
			c.Reasons = slices.Insert(c.Reasons, at, reason)
		}
	}
	if !handled && reason == "" {
		c.Lost++
	}
}

// drillLog is a writer that records which drills have succeeded. Each write must be one line of a function's log.
type drillLog struct{ names sync.Map }

func (d *drillLog) Write(line []byte) (int, error) {
	var run struct {
		Drill string `json:"drill"`
		OK    bool   `json:"ok"`
	}
	if json.Unmarshal(line, &run) == nil && run.OK {
		d.names.Store(run.Drill, true)
	}
	return len(line), nil
}

func (d *drillLog) succeeded(name string) bool {
	_, ok := d.names.Load(name)
	return ok
}
