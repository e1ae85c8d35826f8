package payload_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/payload"
	"github.com/siding-dlq/siding/shared/message"
)

func zipped(text string) string {
	var out bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = zip.Write([]byte(text))
	_ = zip.Close()
	return out.String()
}

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func inSNS(text string) string {
	quoted, _ := json.Marshal(text)
	return `{"Type":"Notification","TopicArn":"arn","Message":` + string(quoted) + `}`
}

func TestOpenFindsThePayload(t *testing.T) {
	const order = `{"id":1}`
	encoded := inBase64(zipped(order))
	for _, body := range []string{
		order, inSNS(order), "\ufeff" + inSNS(order), zipped(order), zipped(inSNS(order)), inSNS(encoded),
		encoded, strings.TrimRight(encoded, "="), encoded[:20] + "\r\n" + encoded[20:] + "\r\n",
	} {
		m, err := payload.Open(message.Message{Body: body})
		require.NoError(t, err, "%q", body)
		assert.Equal(t, order, m.Body)
	}
}

func TestOpenSaysWhyAPayloadIsOutOfReach(t *testing.T) {
	for says, body := range map[string]string{
		"damaged":          zipped("order")[:15],
		"more than 16 MiB": zipped(strings.Repeat("a", payload.MaxInflatedBytes+1)),
		"layers":           zipped(zipped(zipped(zipped(zipped("order"))))),
		"S3":               `{"s3BucketName":"b","s3Key":"k"}`,
	} {
		_, err := payload.Open(message.Message{Body: body})
		assert.ErrorContains(t, err, says)
	}
}

func TestUnescapeChangesOnlyJSON(t *testing.T) {
	assert.Equal(t, `{"a":"Zoë 😀 a/b \u0041"}`, payload.Unescape(`{"a":"Zo\u00eb \ud83d\ude00 a\/b \\u0041"}`))
	assert.Equal(t, `C:\new`, payload.Unescape(`C:\new`))
}
