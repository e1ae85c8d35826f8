package console

import (
	"crypto/subtle"
	"net/http"
	"net/url"
	"path"
	"sync/atomic"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

const (
	tokenParameter   = "token"
	readOnlyText     = "This console is read-only. Start it without --read-only to change anything."
	unauthorizedText = "Open the address that `siding console` printed, with its token. Links then work in this browser until that console stops."
)

var safetyHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "same-origin",
	"X-Content-Type-Options":       "nosniff",
	// Bodies stay out of the browser's disk cache.
	"Cache-Control": "no-store",
}

// guard authenticates requests. The console uses the operator's AWS credentials, and
// any page open in their browser can send it requests.
//
// It uses no cookie, because a browser sends cookies to every port of a host. A
// request without the token gets a blank page, whose script repeats the request with
// the token in a header.
type guard struct {
	readOnly bool
	// The token can be used any number of times. The ticket works once, and is exchanged for the token.
	token, ticket string
	ticketUsed    atomic.Bool
	origins       http.CrossOriginProtection
}

func (g *guard) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range safetyHeaders {
			w.Header().Set(name, value)
		}
		reads := r.Method == http.MethodGet || r.Method == http.MethodHead
		authorization := r.Header.Get("Authorization")
		switch {
		case !ops.IsLoopback((&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "The console answers only at a loopback address.", http.StatusForbidden)
		case g.origins.Check(r) != nil || embedded(r):
			http.Error(w, "The console takes no requests from other pages.", http.StatusForbidden)
		case reads && path.Dir(r.URL.Path) == "/assets":
			http.FileServerFS(files).ServeHTTP(w, r)
		case reads && authorization == "":
			g.serveBlank(w, r.URL.Query().Get(tokenParameter))
		case !same(authorization, "Bearer "+g.token):
			http.Error(w, unauthorizedText, http.StatusUnauthorized)
		case g.readOnly && !reads:
			http.Error(w, readOnlyText, http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// serveBlank serves the blank page. It includes the token if the URL has the token or
// the unused ticket.
func (g *guard) serveBlank(w http.ResponseWriter, given string) {
	token := ""
	if same(given, g.token) || (same(given, g.ticket) && !g.ticketUsed.Swap(true)) {
		token = g.token
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_ = templates().ExecuteTemplate(w, "blank.html", token) // fails only if the browser has gone
}

// embedded reports whether another origin made the request, other than by a link that
// the user followed.
func embedded(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return (site == "cross-site" || site == "same-site") && r.Header.Get("Sec-Fetch-Dest") != "document"
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }
