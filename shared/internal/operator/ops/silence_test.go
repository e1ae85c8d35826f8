package ops

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/assert"
)

func TestOnlySilenceEndsASearch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := GiveUpAfter(t.Context(), 10*time.Second)
		defer cancel()
		call := func(takes time.Duration, answered bool) {
			w := ctx.Value(silenceKey{}).(*silenceWatch)
			w.update(1, false)
			time.Sleep(takes)
			w.update(-1, answered)
		}
		for range 5 {
			call(9*time.Second, true)
			time.Sleep(time.Minute) // reading what came
		}
		call(6*time.Second, false)
		assert.NoError(t, ctx.Err())
		call(6*time.Second, false)
		assert.ErrorIs(t, context.Cause(ctx), ErrSilent)
	})
}

func TestCallsThatFailAlikeGiveOneError(t *testing.T) {
	refused := &smithyhttp.RequestSendError{Err: errors.New("connection refused")}
	late := &smithy.OperationError{Err: context.DeadlineExceeded}
	a, b := errors.New("no queue a"), errors.New("no queue b")
	assert.Equal(t, errors.Join(refused, a, b), joinDistinct(nil, refused, a, late, refused, b))
}
