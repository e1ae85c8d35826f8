package foreign

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/siding-dlq/siding/shared/message"
)

const symfonyStamp = `Symfony\Component\Messenger\Stamp\ErrorDetailsStamp`

// symfonyError returns the newest error that Symfony Messenger stamped on m. Symfony's JSON serializer puts stamps in headers,
// and its default serializer puts them in the body.
func symfonyError(m message.Message) recorded {
	const header = "X-Message-Stamp-" + symfonyStamp
	// SQS allows no backslash in an attribute's name, so such headers share one attribute.
	headers := map[string]string{header: attributeOf(m, header)}
	_ = json.Unmarshal([]byte(attributeOf(m, "X-Symfony-Messenger")), &headers)
	var stamps []struct {
		ExceptionClass, ExceptionMessage string
		FlattenException                 struct {
			Trace string `json:"trace_as_string"`
		}
	}
	if _ = json.Unmarshal([]byte(headers[header]), &stamps); len(stamps) > 0 {
		last := stamps[len(stamps)-1]
		return recorded{last.ExceptionClass, last.ExceptionMessage, last.FlattenException.Trace}
	}
	return symfonyErrorIn(m.Body)
}

var slashed = regexp.MustCompile(`(?s)\\.`)

// symfonyErrorIn reads an envelope that went through PHP's serialize and addslashes, and then
// base64 if it was not UTF-8.
func symfonyErrorIn(body string) recorded {
	if decoded, err := base64.StdEncoding.DecodeString(body); err == nil {
		body = string(decoded)
	}
	if !strings.HasPrefix(body, `O:36:\"Symfony`) {
		return recorded{}
	}
	body = slashed.ReplaceAllStringFunc(body, func(pair string) string {
		if pair == `\0` {
			return "\x00"
		}
		return pair[1:]
	})
	start := strings.LastIndex(body, `"`+symfonyStamp+`":`)
	if start < 0 {
		return recorded{}
	}
	stamp := body[start:]
	return recorded{phpProperty(stamp, "exceptionClass"), phpProperty(stamp, "exceptionMessage"), phpProperty(stamp, "traceAsString")}
}

// phpProperty returns the value of the first private string property with the given name. PHP writes a string as
// s:LENGTH:"BYTES".
func phpProperty(serialized, name string) string {
	_, rest, _ := strings.Cut(serialized, "\x00"+name+`";s:`)
	digits, rest, _ := strings.Cut(rest, `:"`)
	length, err := strconv.Atoi(digits)
	if err != nil || length < 0 || length > len(rest) {
		return ""
	}
	return rest[:length]
}
