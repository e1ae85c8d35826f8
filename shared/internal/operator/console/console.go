// Package console serves the web pages for a stage's letters, on loopback only. Like the CLI, it reads and changes
// letters through package ops.
package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/operator/protobody"
)

//go:embed assets pages
var files embed.FS

const (
	// DefaultAddress is a fixed port, so that links still work after a restart or on a
	// colleague's machine.
	DefaultAddress = "127.0.0.1:7070"
	// maxFormBytes is enough for the largest editable body after percent-encoding.
	maxFormBytes = 8 << 20
	// defaultPatience is a little longer than the timeout that ops gives each part of a status. If one AWS service does
	// not answer, the page can then still show the other parts.
	defaultPatience = 12 * time.Second
)

// Options say how to serve.
type Options struct {
	// Listen must be on loopback. It defaults to DefaultAddress, or to a free port if that is taken.
	Listen string
	// ReadOnly refuses every change.
	ReadOnly bool
	// Protobuf has the types with which bodies are decoded.
	Protobuf protobody.Types
	// Patience is how long a page waits while AWS answers none of its calls. Zero means defaultPatience.
	Patience time.Duration
}

// Console is a stage's web pages.
type Console struct {
	stage    *ops.Stage
	guard    *guard
	listener net.Listener
	protobuf protobody.Types
	patience time.Duration

	groups  lastReading[ops.Group]
	letters lastReading[ops.Listed]
	changes changes
	drafts  drafts
}

// Listen binds the console's address. No request is answered until Serve is called.
func Listen(ctx context.Context, stage *ops.Stage, o Options) (*Console, error) {
	address := cmp.Or(o.Listen, DefaultAddress)
	if err := CheckAddress(address); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil && o.Listen == "" {
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	}
	if err != nil {
		return nil, err
	}
	return &Console{
		stage: stage, guard: &guard{readOnly: o.ReadOnly, token: rand.Text(), ticket: rand.Text()},
		listener: listener, protobuf: o.Protobuf, patience: cmp.Or(o.Patience, defaultPatience),
	}, nil
}

// CheckAddress returns an error unless address is a loopback host and port.
func CheckAddress(address string) error {
	if host, _, err := net.SplitHostPort(address); err != nil || !ops.IsLoopback(host) {
		return fmt.Errorf("the console acts with your credentials, so it takes only a loopback address and port, such as 127.0.0.1:7070, not %q", address)
	}
	return nil
}

// URL returns a link that signs a browser in. It works for as long as the console runs.
func (c *Console) URL() string { return c.urlWith(c.guard.token) }

// OneTimeURL returns a link that signs a browser in and works only once. That makes it safe to pass on a command line, which
// other users of the machine can read.
func (c *Console) OneTimeURL() string { return c.urlWith(c.guard.ticket) }

func (c *Console) urlWith(token string) string {
	return fmt.Sprintf("http://%s/?%s=%s", c.listener.Addr(), tokenParameter, token)
}

// Serve answers until ctx ends. It then stops the changes that are under way,
// and fails if that left any unfinished.
func (c *Console) Serve(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	server := &http.Server{Handler: c.guard.protect(http.MaxBytesHandler(c.routes(), maxFormBytes)), ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	err := server.Serve(c.listener)
	cancel()
	if errors.Is(err, http.ErrServerClosed) {
		err = nil
	}
	return errors.Join(err, c.changes.close())
}

func (c *Console) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, serve := range map[string]func(http.ResponseWriter, *http.Request) error{
		"GET /{$}":                       c.causesPage,
		"GET /letters":                   c.lettersPage,
		"GET /letter":                    c.letterPage,
		"GET /letter/body":               c.download(bodyFile),
		"GET /letter/event":              c.download(c.eventFile),
		"GET /consumers":                 c.consumersPage,
		"POST /consumers/{name}/release": c.releaseBrake,
		"GET /replay":                    c.previewPage(verbReplay),
		"GET /discard":                   c.previewPage(verbDiscard),
		"GET /restore":                   c.previewPage(verbRestore),
		"GET /changes":                   c.changesPage,
		"GET /changes/{id}":              c.changePage,
		"POST /changes/{id}":             c.confirm,
		"POST /changes/{id}/stop":        c.stop,
		"POST /draft":                    c.saveDraft,
		"POST /draft/drop":               c.dropDraft,
		"GET /": func(http.ResponseWriter, *http.Request) error {
			return refusef(http.StatusNotFound, "There is no such page.")
		},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := ops.GiveUpAfter(r.Context(), c.patience)
			defer cancel()
			r = r.WithContext(ctx)
			if err := serve(w, r); err != nil {
				c.explain(w, r, err)
			}
		})
	}
	return mux
}
