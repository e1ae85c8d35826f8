package consumer_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/strict"
	"github.com/siding-dlq/siding/shared/settings"
)

func (w *strictWorld) eraseParked(erased func(body string) bool) {
	for key, data := range maps.Clone(w.Bucket.Objects(settings.ParkedPrefix)) {
		envelopes, err := strict.DecodeParked(data)
		require.NoError(w.t, err)
		for i, e := range envelopes {
			if erased(e.Message.Body) {
				envelopes[i] = nil
			}
		}
		data, err = strict.EncodeParked(envelopes)
		require.NoError(w.t, err)
		require.NoError(w.t, w.Bucket.Put(w.t.Context(), key, data))
	}
}

func TestErasedParkedMessagesNeverRunAndTheRestKeepTheirOrder(t *testing.T) {
	inStrictOrder(t, func(t *testing.T, start func(...string) *strictWorld) {
		for seed, share := range []float64{0.1, 0.5, 0.9, 1} {
			random, bodies := rand.New(rand.NewPCG(uint64(seed), 0)), numbered("A", 300)
			left := slices.DeleteFunc(slices.Clone(bodies), func(body string) bool { return body != "A0" && random.Float64() < share })
			failsToo := left[len(left)/2]
			w := start("A0", failsToo)
			w.send(bodies...)
			w.drain()
			w.eraseParked(func(body string) bool { return !slices.Contains(left, body) })

			for _, body := range slices.Compact([]string{"A0", failsToo}) {
				w.discard(body)
				w.drain()
			}
			assert.Equal(t, left, w.order("A"))
			assert.Empty(t, w.blocks())
			assert.Empty(t, w.Bucket.Objects(settings.ParkedPrefix))
		}
	})
}
