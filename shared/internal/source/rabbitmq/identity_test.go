package rabbitmq_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq"
)

func TestLongIDsAreShortenedAndStayDistinct(t *testing.T) {
	long := strings.Repeat("😀", 512)
	id := rabbitmq.ID(long+"a", "", nil)
	assert.Less(t, len(id), 300)
	assert.Equal(t, id, rabbitmq.ID(long+"a", "", nil))
	assert.NotEqual(t, id, rabbitmq.ID(long+"b", "", nil))
}
