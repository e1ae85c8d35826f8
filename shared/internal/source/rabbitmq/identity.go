package rabbitmq

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	"github.com/siding-dlq/siding/shared/message"
)

// ID extends the producer's id, or else a random one, with a hash. No broker
// checks that ids differ, and two letters with one ID would be shown and
// replayed as one. The same message may also die in each queue that it was
// routed to.
func ID(messageID, diedIn string, body []byte) string {
	if messageID == "" {
		messageID = strings.ToLower(rand.Text())
	}
	return fmt.Sprintf("%.255s%s", messageID, seal(diedIn, body))
}

func seal(diedIn string, body []byte) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", diedIn)
	hash.Write(body)
	return fmt.Sprintf("-%x", hash.Sum(nil)[:4])
}

// ReplayHeader goes on a dead letter that is given back to the broker. Should it
// die again, nothing else would say which letter it was.
const ReplayHeader = "x-siding-replay"

// ReplayMark is the value of ReplayHeader.
func ReplayMark(id string, replay int) string { return fmt.Sprint(replay, ":", id) }

// Replayed returns the ID and the replay number that m was given back with. It
// ignores a mark that was copied to another body or another queue, as happens
// where programs pass headers on: that letter would hide the one that it names.
func Replayed(m message.Message) (id string, replay int, ok bool) {
	const longestID = 1 << 10
	mark, _ := m.Attributes.Get(ReplayHeader)
	number, id, _ := strings.Cut(mark, ":")
	n, err := strconv.ParseInt(number, 10, 16)
	if err != nil || n < 1 || len(id) > longestID || !message.IsText(id) || !strings.HasSuffix(id, seal(m.Origin.RabbitMQ.Death.Queue, []byte(m.Body))) {
		return "", 0, false
	}
	return id, int(n), true
}
