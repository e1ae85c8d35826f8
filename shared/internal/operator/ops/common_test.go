package ops

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/adopt"
	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// folderOf returns a folder with n letters that have no error.
func folderOf(t *testing.T, n int, nth func(int) message.Message) *Stage {
	t.Helper()
	var object archive.Object
	now := time.Now()
	for i := range n {
		m := nth(i)
		m.ID = uuid.NewString()
		require.NoError(t, object.Add(letter.New("dlq", m, letter.Redriven, letter.NewFailure(adopt.StrayText, "", ""), now)))
	}
	key, data, err := object.Close()
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, key)), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, key), data, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "queue.json"), []byte(`{"version":1,"arn":"arn:aws:sqs:eu-west-1:111122223333:dlq"}`), 0o600))
	s, err := Open(t.Context(), Target{Archive: dir})
	require.NoError(t, err)
	return s
}

func commonOf(t *testing.T, v View) (texts []string) {
	t.Helper()
	groups, _, err := v.Groups(t.Context(), Filter{})
	require.NoError(t, err)
	require.NoError(t, v.ExplainGroups(t.Context(), Filter{}, groups))
	for _, c := range groups[0].Common {
		texts = append(texts, fmt.Sprintf("%d of %d: %s = %s", c.Count, c.Of, c.Field, c.Value))
	}
	return texts
}

var planted = flag.Int("planted", 1000, "how many letters to plant a value among, a multiple of 100")

func TestAPlantedValueIsListedFirst(t *testing.T) {
	t.Parallel()
	n, random := *planted, rand.New(rand.NewPCG(1, 2))
	s := folderOf(t, n, func(i int) message.Message {
		body := map[string]any{
			"id": uuid.NewString(), "order_id": i, "sent": time.Unix(1.8e9+int64(i), 0), "schema": i,
			// A batch job gives all its messages one time and one request id.
			"created": "2027-01-02T10:00:00Z", "updatedAt": 1798884000000 + i/(n-10), "requestId": fmt.Sprint("r-", i/(n-10)),
			"version": 1, "gift": random.IntN(2) == 0, "country": []string{"DE", "DE", "DE", "FR", "中国"}[random.IntN(5)],
		}
		for len(body) < 30 {
			body[fmt.Sprint("f", len(body))] = random.IntN(len(body) - 8)
		}
		if i >= n/10 {
			body["schema"] = -3
		}
		text, _ := json.Marshal(body)
		return message.Message{Body: string(text), Attributes: message.Attributes{{Name: "tenant", Value: fmt.Sprint("t", max(i%10, 3))}}}
	})
	common := commonOf(t, s.View(false))
	require.Len(t, common, 4, common)
	assert.Equal(t, fmt.Sprintf("%d of %d: schema = -3", n/10*9, n), common[0])
	assert.Contains(t, common[1], `country = "DE"`)
	assert.Equal(t, []string{fmt.Sprintf(`%d of %d: attr:tenant = "t3"`, n/10*4, n), fmt.Sprintf("%d of %[1]d: version = 1", n)}, common[2:])
}

func TestMasksApplyToValues(t *testing.T) {
	t.Parallel()
	s := folderOf(t, 10, func(i int) message.Message {
		body := fmt.Sprintf(`{"owner":{"name":"quill%d"},"plan":"pro"}`, i/9)
		return message.Message{Body: body, Attributes: message.Attributes{{Name: "email", Value: "quill@example.com"}}}
	})
	s.Consumers[0].Mask = settings.Mask{Fields: []string{"owner"}, Attributes: []string{"email"}}
	assert.Equal(t, []string{`10 of 10: plan = "pro"`}, commonOf(t, s.View(false)))
	assert.Len(t, commonOf(t, s.View(true)), 3)

	for _, name := range []string{"owner", "owner.name", "attr:email"} {
		field, err := ParseField(name)
		require.NoError(t, err)
		groups, _, err := s.View(false).GroupsBy(t.Context(), Filter{}, field)
		require.NoError(t, err)
		require.Len(t, groups, 1)
		assert.Equal(t, maskedValue, string(groups[0].Value), name)
		letters, _, err := s.View(false).Letters(t.Context(), Filter{}, field)
		require.NoError(t, err)
		assert.Equal(t, maskedValue, string(slices.Collect(letters)[0].Fields[name]), name)
	}
}
