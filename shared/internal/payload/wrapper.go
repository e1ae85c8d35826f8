package payload

import (
	"bytes"
	"regexp"
	"strings"

	json "github.com/goccy/go-json"
)

// Wrapper is a kind of JSON document that AWS delivers in place of the message
// that a producer sent.
type Wrapper struct {
	// Advice says what the wrapper is and how to get the message itself.
	Advice string

	// marker is in every such document. Looking for it spares other bodies a second
	// parse, and is quickest if its first byte is rare.
	marker  []byte
	matches func(text []byte) bool
	// payloadKey matches the keys that only a reader of this wrapper would ask for.
	payloadKey *regexp.Regexp
}

// Wrappers are the known kinds.
var Wrappers = [...]Wrapper{
	{
		Advice: "the body is an SNS notification: set sqs.unwrap_sns to true, or turn on raw message delivery for the subscription",
		marker: []byte(`TopicArn"`), payloadKey: regexp.MustCompile(`"Message"\s*:`),
		matches: func(text []byte) bool { return snsType(text) == "Notification" },
	},
	{
		Advice: "the body is an SNS subscription confirmation: open its SubscribeURL if the queue should be subscribed",
		marker: []byte(`Confirmation"`), payloadKey: regexp.MustCompile(`"(Message|SubscribeURL|Token)"\s*:`),
		matches: func(text []byte) bool { return strings.HasSuffix(snsType(text), "Confirmation") },
	},
	{
		Advice: "the body is an extended client's pointer to a payload in S3: " +
			"add consumer.WithUnwrapper(s3payload.Unwrap), and name the bucket in payload_buckets",
		marker: []byte(`BucketName"`), payloadKey: regexp.MustCompile(`"s3Key"\s*:`),
		matches: isS3Pointer,
	},
	{
		Advice: "the body is an EventBridge event: set the target's input path to $.detail, or give the type a Detail field",
		marker: []byte(`ype"`), payloadKey: regexp.MustCompile(`"detail(-type)?"\s*:`),
		matches: isEventWithDetail,
	},
}

// MayBeWrapper rules out most bodies without reading past their first string,
// which in a wrapper is one of its own keys or a pointer's class name.
func MayBeWrapper(text []byte) bool {
	_, rest, _ := bytes.Cut(text, []byte(`"`))
	first, _, _ := bytes.Cut(rest, []byte(`"`))
	switch string(first) {
	case "Type", "MessageId", "SequenceNumber", "TopicArn", "Subject", "Message", "MessageAttributes", "Timestamp",
		"Signature", "SignatureVersion", "SigningCertURL", "SubscribeURL", "UnsubscribeURL", "Token",
		"version", "id", "detail-type", "source", "account", "time", "region", "resources", "detail", "replay-name",
		"s3BucketName", "s3Key":
		return true
	}
	return bytes.HasSuffix(first, []byte("S3Pointer"))
}

// Matches reports whether text is a wrapper of this kind.
func (w *Wrapper) Matches(text []byte) bool { return bytes.Contains(text, w.marker) && w.matches(text) }

// WithoutPayload returns a copy of a wrapper that has true, which is never a
// payload, in its payload's place. A type that decodes both alike ignores the payload.
func (w *Wrapper) WithoutPayload(text []byte) []byte {
	return w.payloadKey.ReplaceAll(text, []byte(`${0}true,"":`))
}

// snsType returns the Type of a document from SNS, or "" for any other.
func snsType(text []byte) string {
	var n notification
	if json.Unmarshal(text, &n) != nil || !n.isFromSNS() {
		return ""
	}
	return n.Type
}

// isS3Pointer matches {"s3BucketName":…,"s3Key":…}, alone or after a Java class's name in an array.
func isS3Pointer(text []byte) bool {
	var pair []json.RawMessage
	if json.Unmarshal(text, &pair) == nil && len(pair) == 2 && bytes.HasSuffix(pair[0], []byte(`S3Pointer"`)) {
		text = pair[1]
	}
	var fields map[string]string
	return json.Unmarshal(text, &fields) == nil && len(fields) == 2 && fields["s3BucketName"] != "" && fields["s3Key"] != ""
}

// isEventWithDetail does not match an event with an empty detail, such as a
// scheduled one, as it has no payload to lose.
func isEventWithDetail(text []byte) bool {
	if !bytes.Contains(text, []byte(`"detail-type"`)) { // the marker is also in any "type" field
		return false
	}
	var event struct {
		DetailType string `json:"detail-type"`
		Source     string
		Detail     map[string]json.RawMessage
	}
	return json.Unmarshal(text, &event) == nil && event.DetailType != "" && event.Source != "" && len(event.Detail) > 0
}
