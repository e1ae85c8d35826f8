package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestANamedCauseWinsOverACode(t *testing.T) {
	result := resultOf(&CauseError{Cause: "psp down", Err: errors.New("psp: status 503")}, false)
	assert.Equal(t, "psp down", result.ToCause())
	assert.Equal(t, "HTTP 503", result.Code)
}

func chargeNil(total *int) error { return fmt.Errorf("%d", *total) }
func refundNil(total *int) error { return fmt.Errorf("%d", *total) }

func TestAPanicsCauseNamesItsFunction(t *testing.T) {
	for want, handler := range map[string]Handler{
		"chargeNil: panic: runtime error": func(context.Context, Call) error { return chargeNil(nil) },
		"refundNil: panic: runtime error": func(context.Context, Call) error {
			defer func() { panic(recover()) }()
			return refundNil(nil)
		},
		"refundNil: the handler panicked": func(context.Context, Call) (err error) {
			defer func() { _, err = recover(), Panicked(debug.Stack()) }()
			return refundNil(nil)
		},
	} {
		var g runner
		j := g.next()
		*j = job{ctx: t.Context(), handler: handler}
		returned := g.run(time.Minute)
		result := j.result
		g.close()
		require.True(t, returned)
		assert.Contains(t, result.ToCause(), "engine."+want)
	}
}
