package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/siding-dlq/siding/shared/publisher"
)

// All of the input is checked before any is sent, so all of it is held in memory.
const (
	maxLinesBytes = 256 << 20
	maxLines      = 1_000_000
)

// ctrlZ is what some Windows tools put at the end of a text file.
const ctrlZ = "\x1a"

// body is one message of the input. The line field is 0 if the message is the whole input.
type body struct {
	text string
	line int
}

func (b body) place() string {
	if b.line == 0 {
		return ""
	}
	return fmt.Sprintf("line %d: ", b.line)
}

// readBodies returns the messages in a file. If lines is true, each line is a message. Otherwise the whole file is one.
func (a *app) readBodies(file string, lines, broker bool) ([]body, error) {
	limit := sizeLimit{publisher.MaxQueueBytes, "SQS's"}
	if broker {
		limit = sizeLimit{publisher.MaxBrokerBytes, "a broker message's"}
	}
	switch {
	case lines:
		return a.readLines(file, limit)
	case broker:
		data, err := a.readInput(file, limit.bytes, limit.whose)
		return []body{{text: string(data)}}, err
	default:
		data, err := a.readForQueue(file, limit)
		return []body{{text: string(data)}}, err
	}
}

// readForQueue returns a file byte for byte, except for what SQS and SNS cannot
// carry: UTF-16 becomes UTF-8, and a final Ctrl-Z is dropped.
func (a *app) readForQueue(file string, limit sizeLimit) ([]byte, error) {
	// UTF-16 takes up to twice as many bytes, plus two for its byte order mark and two for a Ctrl-Z.
	input, err := a.openInput(file, 2*limit.bytes+4, limit.exceededBy("the input"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = input.Close() }()
	data, err := io.ReadAll(input)
	if err == nil && !utf8.Valid(data) {
		data, err = asText(data)
	}
	if data = bytes.TrimRight(data, ctrlZ); err == nil && len(data) > limit.bytes {
		err = limit.exceededBy("the input")
	}
	return data, err
}

// readLines returns one body for each line. It drops the byte order mark, line
// endings, blank lines and a Ctrl-Z that ends a line.
func (a *app) readLines(file string, limit sizeLimit) ([]body, error) {
	input, err := a.openInput(file, maxLinesBytes, sizeLimit{maxLinesBytes, "one send's"}.exceededBy("the input"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = input.Close() }()
	scanner := bufio.NewScanner(textReader(input))
	scanner.Buffer(nil, limit.bytes+len(ctrlZ+"\r\n"))
	var bodies []body
	n := 1
	for ; scanner.Scan(); n++ {
		text := strings.TrimRight(scanner.Text(), ctrlZ)
		if strings.TrimSpace(text) == "" {
			continue
		}
		if len(bodies) == maxLines {
			return nil, fmt.Errorf("the input is over one send's limit of %d messages", maxLines)
		}
		bodies = append(bodies, body{text, n})
	}
	if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
		return nil, limit.exceededBy(fmt.Sprintf("nothing was sent: line %d", n))
	} else if err != nil {
		return nil, err
	}
	return bodies, refuseFragments(bodies)
}
