package consumer

import (
	"context"
	"encoding/base64"
	"fmt"

	"github.com/siding-dlq/siding/shared/internal/payload"
)

// Base64 returns a decoder that decodes standard base64 and passes the result to decoder.
// SQS carries only text, so producers send binary formats that way.
func Base64(decoder Decoder) Decoder {
	return func(ctx context.Context, raw string, body any) error {
		data, err := base64.StdEncoding.DecodeString(payload.Text(raw))
		if err != nil {
			return fmt.Errorf("the body is not base64: %w", err)
		}
		return decoder(ctx, string(data), body)
	}
}
