package errkind

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOfText(t *testing.T) {
	for text, want := range map[string]Kind{
		"HTTP 500":   InDoubt,
		"status 503": NotServed,
		"支付网关返回503":  NotServed,
		"GET api.example: HTTP 408 Request Timeout":          NotServed,
		"dial tcp 10.0.0.1:443: i/o timeout":                 NotServed,
		"dial tcp 10.0.0.1:443: connect: connection refused": NotServed,
		"read tcp 10.0.0.2:5->10.0.0.1:443: i/o timeout":     InDoubt,
		`Post "https://a.example/x": EOF`:                    InDoubt,
		"rpc error: code = Unavailable desc = down":          NotServed,
		"order 503 not found":                                Other,
		"timeout must be positive":                           Other,
		"context deadline exceeded":                          Other,
	} {
		assert.Equal(t, want, OfText(text), text)
	}
}
