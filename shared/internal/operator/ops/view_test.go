package ops

import (
	"encoding/base64"
	"fmt"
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

func TestTheFieldsOfAWrapperCanBeShownWhenItsPayloadIsMasked(t *testing.T) {
	const (
		order  = `{"owner":"quill","plan":"pro"}`
		change = `{"eventSource":"aws:dynamodb","eventName":"MODIFY","dynamodb":{"Keys":{"owner":{"S":"quill"},"plan":{"S":"pro"}}}}`
		event  = `{"source":"shop","detail-type":"placed","detail":`
	)
	encoded := base64.StdEncoding.EncodeToString([]byte(order))
	for body, values := range map[string]map[string]string{
		event + order + `}`: {
			"source": "shop", "detail-type": "placed", `body["detail-type"]`: "placed", "detail.plan": "pro", "plan": "pro", "detail.owner": "[masked]",
		},
		event + change + `}`: {
			"eventName": "MODIFY", "detail.eventName": "MODIFY", "detail.dynamodb.Keys.plan.S": "pro", "detail.dynamodb.Keys.owner.S": "[masked]",
		},
		`{"specversion":"1.0","type":"placed","subject":"of Quill","owner":7,"data_base64":"` + encoded + `"}`: {
			"type": "placed", "subject": "of [masked]", "data_base64": "[masked]",
		},
		`{"QueueUrl":"u","MessageBody":"` + encoded + `","MessageAttributes":{"a":{"BinaryValue":"cXVpbGw="}}}`: {
			"QueueUrl": "u", "MessageAttributes.a.BinaryValue": "[masked]",
		},
	} {
		_, c := chain().View(false).mayShow(Letter{Letter: letter.Letter{Consumer: "pay", Message: message.Message{Body: body}}})
		assert.NotRegexp(t, "(?i)quill|owner:7|"+encoded, fmt.Sprint(c.body))
		for name, want := range values {
			field, err := ParseField(name)
			require.NoError(t, err)
			assert.Equal(t, quote(want), c.valueOf(field), "%s in %s", name, body)
		}
	}
}
