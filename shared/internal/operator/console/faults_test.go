package console_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/console"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
)

// network stands between one console and the stack, so that a test can break it for that console alone.
type network struct {
	stack http.Handler
	fault atomic.Pointer[fault]
}

// fault answers a call, and returns true, or leaves it to the stack.
type fault func(w http.ResponseWriter, r *http.Request) bool

func (n *network) set(f fault) { n.fault.Store(&f) }

func (n *network) mend() { n.fault.Store(nil) }

func (n *network) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if f := n.fault.Load(); f == nil || !(*f)(w, r) {
		n.stack.ServeHTTP(w, r)
	}
}

func throughNetwork(t *testing.T, name string) (*ops.Stage, *network) {
	t.Helper()
	n := &network{stack: testtool.Forward(t, stack.Endpoint())}
	stage, err := ops.Open(t.Context(), ops.Target{Stage: name, Endpoint: testtool.Serve(t, n.ServeHTTP)})
	require.NoError(t, err)
	return stage, n
}

func calls(r *http.Request, prefix string) bool {
	return strings.HasPrefix(r.Header.Get("X-Amz-Target"), prefix)
}

const sqsSend = "AmazonSQS.SendMessage"

// refuse answers with an error that the SDK does not retry.
func refuse(w http.ResponseWriter, code string) bool {
	w.WriteHeader(http.StatusBadRequest)
	fmt.Fprintf(w, `{"__type":%q,"message":"refused"}`, code)
	return true
}

// loseReply lets a call take effect, and then drops its connection.
func (n *network) loseReply(r *http.Request) bool {
	n.stack.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

func aLostReplyMayRunTwice(t *testing.T, b tab) {
	for name, c := range map[string]struct {
		breaks func(n *network, sends *atomic.Int32) fault
		totals string
	}{
		"the first reply": {totals: "1 sent", breaks: func(n *network, sends *atomic.Int32) fault {
			return func(_ http.ResponseWriter, r *http.Request) bool {
				return calls(r, sqsSend) && sends.Add(1) == 1 && n.loseReply(r)
			}
		}},
		"every reply": {totals: "1 perhaps sent", breaks: func(n *network, _ *atomic.Int32) fault {
			return func(_ http.ResponseWriter, r *http.Request) bool { return calls(r, sqsSend) && n.loseReply(r) }
		}},
		"the ledger write": {totals: "1 sent", breaks: func(_ *network, sends *atomic.Int32) fault {
			return func(w http.ResponseWriter, r *http.Request) bool {
				if calls(r, sqsSend) {
					sends.Add(1)
				}
				return sends.Load() > 0 && calls(r, "DynamoDB_20120810.PutItem") && refuse(w, "ValidationException")
			}
		}},
	} {
		t.Log("losing", name)
		body, release := gated(t)
		stage, n := throughNetwork(t, plant(t, strings.ReplaceAll(name, " ", "-"), newLetter("declined", body)).Name)
		v := b.open(stage, "/replay")
		n.set(c.breaks(n, new(atomic.Int32)))
		b.click("#confirm")
		b.shows("#twice", "1 of the letters may run twice")
		b.shows("#totals", c.totals)
		if name != "the first reply" {
			b.shows("#again", "Try again")
			v.get("/replay").is(http.StatusOK, "1 letter may run twice")
		}
		b.photograph("twice")
		release()
		b.shows("#state", "done")
		b.shows("#totals", "1 sent 1 succeeded")
		assert.Zero(t, b.count("#again"))
	}
}

func unreachableAWSGivesOneError(t *testing.T, b tab) {
	l := newLetter("declined", "{}")
	stage, n := throughNetwork(t, plant(t, "unreachable", l).Name)
	n.set(func(w http.ResponseWriter, r *http.Request) bool {
		return calls(r, "AmazonSQS.") && refuse(w, "ExpiredToken")
	})
	b.open(stage, "/consumers")
	b.shows("#problem", "aws sso login")
	assert.Equal(t, 1, strings.Count(b.text("main"), "ExpiredToken"), "every consumer's queues fail alike")
	b.shows("#mappings", "payments")

	n.set(func(_ http.ResponseWriter, r *http.Request) bool {
		_, _ = io.Copy(io.Discard, r.Body) // a server notices that its client has gone only once it has read the body
		<-r.Context().Done()
		return true
	})
	v := serveWith(t, stage, console.Options{Patience: tick}).signIn()
	for _, path := range []string{"/", "/letters?status=open", "/letter?id=" + l.ID, "/replay", "/consumers"} {
		b.visit(v, path)
		b.shows("#problem", "AWS has not answered for 50ms AWS cannot be reached from this machine: check its network")
		assert.Equal(t, 1, b.count("main .note:not([hidden], #unarchived), main table"), path)
	}
	b.photograph("unreachable")
	assert.NotEmpty(t, run(b, chromedp.Evaluate[string](`document.body.dataset.live`)), "the page tries again by itself")
}
