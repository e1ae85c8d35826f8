package sim

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
	"time"

	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
)

const changesInfix = "#changes#"

// settleTime is how long after its entry in the change log a summary expects a change.
const settleTime = time.Minute

// loggedRow matches the key of a status or outcome row in a shard, and captures its sort key.
var loggedRow = regexp.MustCompile(`^` + consumerName + `#[0-9a-f]#(?:status|outcomes) (.*)`)

// watchChange notes a stored row that is in the change log, or that needs an entry there.
func (h *History) watchChange(row fakesqs.Entry) {
	match := loggedRow.FindStringSubmatch(row.ID)
	if match == nil && !strings.Contains(row.ID, changesInfix) {
		return
	}
	var stored struct {
		ID  string
		IDs []string
	}
	must(json.Unmarshal([]byte(row.Body), &stored))
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, id := range stored.IDs {
		h.changed[id] = elapsed()
	}
	if match == nil {
		return
	}
	if at, logged := h.changed[cmp.Or(stored.ID, match[1])]; !logged || elapsed()-at > settleTime {
		h.unlogged = append(h.unlogged, row.ID)
	}
}

// checkChangeLog checks that a summary could not have missed a change of a letter's status.
func checkChangeLog(h *History, fail report) {
	for _, row := range h.unlogged {
		fail("this row was written with no entry in the change log: " + row)
	}
}
