package cli

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

func TestWhatTheLedgerQuotesIsMasked(t *testing.T) {
	t.Parallel()
	s, now, ctx := plantScripted(t, "private-rows", nil), time.Now().UTC(), t.Context()
	s.consumer.StrictOrder, s.consumer.Mask = true, settings.Mask{Fields: []string{"owner"}}
	s.parameter(settings.ConsumerParameter(s.name, s.name), s.consumer)
	m := message.Message{ID: "m1", Key: "account-quill", Body: `{"owner":"quill"}`}
	s.archive(letter.New(s.name, m, letter.Rejected, letter.NewFailure("boom", "", ""), now))

	l := s.ledger()
	for key, id := range map[string]string{m.Key: m.ID, "quill-2": "expired"} {
		_, err := l.SaveBlock(ctx, ledger.HashKey(key), ledger.Block{Epoch: "e", Key: key, Letter: id, Since: now, Tail: 1}, now)
		require.NoError(t, err)
	}
	outage := ledger.Cause{Text: "no route for quill", ID: "c1", Kind: "other", Began: now, Held: map[string]time.Time{"m": now.Add(time.Hour)}, Until: now.Add(time.Hour)}
	_, err := l.SaveBrake(ctx, ledger.Brake{Causes: map[string]ledger.Cause{"c1": outage}})
	require.NoError(t, err)
	record := ledger.ReplayRecord{Claim: ledger.Claim{Replay: 1, Sent: true}}.With(ledger.Action{Kind: ledger.ActionReplay, Replay: 1, Note: "for quill"})
	require.NoError(t, l.SaveRecord(ctx, m.ID, &record))
	require.NoError(t, l.SaveOutcome(ctx, ledger.Outcome{ID: m.ID, Replay: 1, Ending: ledger.DeadLettered, At: now, Cause: "quill is barred"}))

	for command, shows := range map[string]string{
		"status": "account-[masked]", "status --json": `"cause":"[masked]"`, "ls": "cause c1: [masked]", "groups": "status --reveal",
		"show m1": "[masked] is barred", "show m1 --json": "for [masked]", "export": "[masked] is barred",
	} {
		r := s.run(strings.Fields(command)...)
		assert.NotContains(t, r.done(t)+r.stderr, "quill", command)
		assert.Contains(t, r.stdout+r.stderr, shows, command)
	}
	revealed := s.run("status", "--reveal").done(t)
	for _, text := range []string{"account-quill", "quill-2", "no route for quill"} {
		assert.Contains(t, revealed, text)
	}
}

// denying returns the URL of a proxy that refuses, as IAM would, the S3 requests whose path has the text.
func (s *scripted) denying(text string) string {
	stack := testtool.Forward(s.t, s.url)
	return testtool.Serve(s.t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.RequestURI(), text) {
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
			return
		}
		stack.ServeHTTP(w, r)
	})
}

func TestARefusalNamesThePolicyThatTheCommandTakes(t *testing.T) {
	t.Parallel()
	s := plantScripted(t, "denied", nil)
	endpoint := s.denying("list-type")
	for command, says := range map[string]string{
		"erase --all --dry-run": "SidingCLIErasePolicies", "status": "SidingCLIOverviewPolicies", "groups": "SidingCLIOverviewPolicies",
		"groups --contains a": "read-only policy", "ls": "read-only policy",
	} {
		r := s.planted.run(append(strings.Fields(command), "--endpoint", endpoint)...)
		assert.Equal(t, exitFailed, r.status, command)
		assert.Contains(t, r.stderr, says, command)
	}
}
