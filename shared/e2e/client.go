package e2e

import (
	"bytes"
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
)

// This file acts on a stage as its producers and operators do.

// on starts a trial against the named consumer of the target.
func on(t *testing.T, target Target, consumer string) *trial {
	t.Helper()
	return newTrial(t, newWatcher(t, target, consumer))
}

// request is the body of a call to the publish function.
type request map[string]any

type answer struct {
	status   int
	ID       string `json:"id"`
	LetterID string `json:"letter_id"`
	Error    string `json:"error"`
}

func (t *trial) post(r request) answer {
	body, err := json.Marshal(r)
	require.NoError(t, err)
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, *t.target.Config.BaseEndpoint+"/api/message/send", bytes.NewReader(body))
	require.NoError(t, err)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	a := answer{status: resp.StatusCode}
	require.NoError(t, json.NewDecoder(resp.Body).Decode(&a))
	t.sent()
	return a
}

// publish sends p through the publish function. It goes to the topic that r names, if any,
// and otherwise to the trial's consumer.
func (t *trial) publish(p *probe, r request) *probe {
	if r["message"], r["key"] = p.body, p.group; r["topic"] == nil {
		r["consumer"] = t.consumer.Name
	}
	a := t.post(r)
	require.Equal(t, http.StatusOK, a.status, a.Error)
	p.messageID = a.ID
	return p
}

// operator opens the stage as the CLI does.
func (t *trial) operator() *ops.Stage {
	stage, err := ops.Open(t.Context(), ops.Target{Stage: t.target.Stage, Endpoint: *t.target.Config.BaseEndpoint})
	require.NoError(t, err)
	return stage
}

// whilePaused keeps the consumer from reading until act returns.
func (t *trial) whilePaused(act func()) {
	stage := t.operator()
	set := func(paused bool) {
		_, err := stage.SetPaused(t.Context(), t.consumer.Name, paused, "")
		require.NoError(t, err)
	}
	set(true)
	defer set(false)
	act()
}

// replay sends p's letter back to the consumer, and waits for the outcome.
func (t *trial) replay(p *probe) error {
	planned, _, err := t.operator().PlanReplay(t.Context(), ops.Filter{Consumer: t.consumer.Name, IDs: []string{p.messageID}})
	require.NoError(t, err)
	defer t.sent()
	_, err = planned.Run(t.Context(), replay.Options{Wait: true, Timeout: maxWait})
	return err
}
