package local

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
)

// proxyTo returns a handler that passes requests on to an emulator.
func (s *Stack) proxyTo(target *url.URL) http.Handler {
	transport := &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}
	s.onClose(transport.CloseIdleConnections)
	proxy := &httputil.ReverseProxy{
		Transport: transport,
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		ErrorLog:  log.New(s.progress, "", 0),
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			service, _ := serviceOf(r)
			refuse(w, service, http.StatusBadGateway, "ServiceUnavailable", err.Error())
		},
	}
	// The server closes a request's body as the answer starts. If the transport is
	// still reading it then, it drops the connection and the answer is cut short.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			proxy.ErrorHandler(w, r, err)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	})
}
