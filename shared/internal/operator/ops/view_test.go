package ops

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// chain is a stage in which the letters of pay go to audit, and those of audit to alert.
func chain() *Stage {
	s := &Stage{archive: &archive.Reader{}}
	s.Consumers = []settings.DeployedConsumer{
		{Name: "alert", MasksFrom: []string{"pay"}}, {Name: "audit", MasksFrom: []string{"pay"}}, {Name: "mail"},
		{Name: "pay", Mask: settings.Mask{Fields: []string{"owner"}}},
	}
	return s
}

func TestAMaskFollowsAMessageThroughDeadLetterHandlers(t *testing.T) {
	for from, want := range map[string]bool{"pay": true, "audit": true, "removed": true, "mail": false, "": false} {
		m := message.Message{Body: `{"owner":"quill"}`}
		m.Origin.DeadLetter.Consumer = from
		_, masked := chain().View(false).Mask(Letter{Letter: letter.Letter{Consumer: "alert", Message: m}})
		assert.Equal(t, want, masked, from)
	}
}

func TestACauseWithNoExampleIsMaskedWhole(t *testing.T) {
	for consumer, want := range map[string]string{"pay": "[masked]", "alert": "[masked]", "mail": "quill is barred"} {
		groups := []Group{{Cause: "quill is barred", Consumers: map[string]int{consumer: 1}}}
		require.NoError(t, chain().View(false).maskGroups(t.Context(), groups))
		assert.Equal(t, want, groups[0].Cause, consumer)
	}
}

func TestTheCauseOfAnEditedCopyIsMaskedWhole(t *testing.T) {
	stored := Letter{
		Letter:   letter.Letter{Consumer: "pay", ID: "m", Message: message.Message{Body: `{"owner":"quil"}`}},
		Outcomes: []Outcome{{ID: "m", Cause: "quil is unknown"}, {ID: "copy", Cause: "quill is barred"}},
	}
	shown, _ := chain().View(false).Mask(stored)
	assert.Equal(t, []Outcome{{ID: "m", Cause: "[masked] is unknown"}, {ID: "copy", Cause: "[masked]"}}, shown.Outcomes)
	assert.Equal(t, "quill is barred", stored.Outcomes[1].Cause)
}
