package ops_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

func TestShorten(t *testing.T) {
	for text, want := range map[string]string{
		"abcd": "abcd", "abcde": "abc…", "订单": "订单", "订单号": "订…", "abcd\u0301": "abcd\u0301", "abc\u0301de": "abc\u0301…",
		"é\x00\x00\x00\x00": "é\x00\x00…", "ab" + strings.Repeat("\u0301", 1000): "a…",
	} {
		assert.Equal(t, want, ops.Shorten(text, 4))
	}
}
