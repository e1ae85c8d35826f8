package rabbitmq

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/siding-dlq/siding/shared/message"
)

// ID returns a message's ID. It starts with the producer's id, or a random id if there is none. It ends with a hash of the body
// and of diedIn, the queue that dead-lettered the message, if any. The hash is needed because brokers do not check that ids are
// unique, and because one message can be dead-lettered from several queues.
func ID(messageID, diedIn string, body []byte) string {
	if messageID == "" {
		messageID = strings.ToLower(rand.Text())
	}
	if len(messageID) > maxMessageIDBytes {
		sum := sha256.Sum256([]byte(messageID))
		messageID = fmt.Sprintf("%s-%x", strings.ToValidUTF8(messageID[:keptIDBytes], ""), sum[:16])
	}
	return messageID + hashSuffix(diedIn, body)
}

const (
	// maxMessageIDBytes is AMQP 0-9-1's limit. A longer id is cut to keptIDBytes, and a hash of the whole id is appended.
	maxMessageIDBytes = 255
	keptIDBytes       = 200
)

// hashSuffix returns the part of an ID that follows the producer's id.
func hashSuffix(diedIn string, body []byte) string {
	hash := sha256.New()
	hash.Write(strconv.AppendQuote(nil, diedIn))
	hash.Write(body)
	return "-" + hex.EncodeToString(hash.Sum(make([]byte, 0, sha256.Size))[:4])
}

// suffixSeparator comes before the suffix that tells equal messages apart.
const suffixSeparator = "~"

var suffixed = regexp.MustCompile(`^(?s)(.*-[0-9a-f]{8})` + suffixSeparator + `[0-9a-z]+$`)

// SharedID returns the ID that equal messages share, which is id without its suffix.
func SharedID(id string) string {
	if !strings.Contains(id, suffixSeparator) {
		return id
	}
	return suffixed.ReplaceAllString(id, "$1")
}

// ReplayHeader is set on a dead letter that is replayed to the broker. If the broker dead-letters the message again, the header
// links the new letter to the earlier letter.
const ReplayHeader = "x-siding-replay"

// ReplayMark is the value of ReplayHeader.
func ReplayMark(id string, replay int) string { return fmt.Sprint(replay, ":", id) }

// Replayed returns the ID and replay number in m's ReplayHeader. Programs often copy headers from one message to another, so it
// ignores a header that does not match m's body and queue. Otherwise m's letter would hide the unrelated letter that the header
// names.
func Replayed(m message.Message) (id string, replay int, ok bool) {
	const longestID = 1 << 10
	mark, _ := m.Attributes.Get(ReplayHeader)
	number, id, _ := strings.Cut(mark, ":")
	n, err := strconv.ParseInt(number, 10, 16)
	if err != nil || n < 1 || len(id) > longestID || !message.IsText(id) || !strings.HasSuffix(SharedID(id), hashSuffix(m.Origin.RabbitMQ.Death.Queue, []byte(m.Body))) {
		return "", 0, false
	}
	return id, int(n), true
}
