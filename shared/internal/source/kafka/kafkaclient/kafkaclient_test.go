package kafkaclient_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/internal/source/kafka/kafkaclient"
)

func TestAnEmptyBodyIsNotATombstoneAndAnEmptyKeyIsNoKey(t *testing.T) {
	text := "some text"
	for _, empty := range []string{"", text[:0]} {
		r := kafkaclient.RecordOf(empty, empty, nil)
		assert.Nil(t, r.Key)
		assert.NotNil(t, r.Value)
	}
}
