package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/internal/operator/console"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

func TestOnlyLoopbackIsListenedOn(t *testing.T) {
	t.Parallel()
	for _, address := range []string{":7070", "0.0.0.0:7070", "[::]:7070", "192.0.2.1:7070", "localhost.example:7070", "127.0.0.1"} {
		assert.ErrorContains(t, console.CheckAddress(address), "only a loopback address", address)
	}
	for _, address := range []string{"127.0.0.1:0", "localhost:7070", "[::1]:7070"} {
		assert.NoError(t, console.CheckAddress(address))
	}
}

func TestEveryPageNeedsThisRunsToken(t *testing.T) {
	t.Parallel()
	l := newLetter("declined", "secret")
	stage := plant(t, "token", l)
	v, other := serve(t, stage, false), serve(t, stage, false)
	blank, othersToken := v.get("/").body, other.signIn().token
	assert.NotContains(t, blank, "token")
	for _, path := range []string{"/letters", "/letter/body?id=" + l.ID, "/replay", "/?token=", "/?token=" + othersToken, "/assets/../pages/frame.html"} {
		assert.Equal(t, blank, v.get(path).body, path)
		v.get(path, "Authorization", "Bearer "+othersToken).is(http.StatusUnauthorized, "with its token")
	}
	v.send(http.MethodPost, v.signIn().action("/discard"), url.Values{"note": {"x"}}).is(http.StatusUnauthorized)

	v.signInAt(v.OneTimeURL()).get("/").is(http.StatusOK, "declined")
	assert.Empty(t, v.signInAt(v.OneTimeURL()).token)
}

func TestOtherHostsAndOriginsAreRefused(t *testing.T) {
	t.Parallel()
	stage := plant(t, "origins", newLetter("declined", "{}"))
	v := serve(t, stage, false).signIn()
	for _, host := range []string{"shop.example", "127.0.0.1.example:7070", "localhost.example"} {
		v.get("/", "Host", host).is(http.StatusForbidden, "only at a loopback address")
		v.get(strings.TrimPrefix(v.URL(), v.base), "Host", host).is(http.StatusForbidden)
	}
	action, form := v.action("/discard"), url.Values{"note": {"x"}}
	for _, headers := range [][]string{
		{"Origin", "https://shop.example"}, {"Origin", "http://127.0.0.1:1"}, {"Origin", "null"},
		{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}, {"Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "document"},
	} {
		v.send(http.MethodPost, action, form, headers...).is(http.StatusForbidden, "no requests from other pages")
	}
	v.get("/", "Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "script").is(http.StatusForbidden)
	v.get(action).is(http.StatusNotFound)
	assert.Equal(t, 1, countWith(t, stage, ops.StatusOpen))

	link := v.get("/", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document").is(http.StatusOK)
	assert.Contains(t, link.header.Get("Content-Security-Policy"), "default-src 'none'")
	assert.NotRegexp(t, `unsafe|\*|http`, link.header.Get("Content-Security-Policy"))
	assert.Equal(t, "no-store", link.header.Get("Cache-Control"))
	v.send(http.MethodPost, action, form, "Origin", v.base).is(http.StatusOK)
}

func TestReadOnlyOffersAndTakesNoChange(t *testing.T) {
	t.Parallel()
	l := newLetter("declined", "{}")
	v := serve(t, plant(t, "readonly", l), true).signIn()
	for _, path := range []string{"/", "/letters", "/letter?id=" + l.ID} {
		assert.NotRegexp(t, `"/(replay|discard|restore)`, v.get(path).is(http.StatusOK, "read-only", "declined").body)
	}
	for _, path := range []string{"/replay", "/discard", "/restore"} {
		v.get(path).is(http.StatusForbidden, "without --read-only")
	}
	v.send(http.MethodPost, "/changes/any", nil).is(http.StatusForbidden, "without --read-only")
}
