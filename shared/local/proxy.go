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
	// Read the whole request body first. The server closes the body when the response starts. If the transport
	// were still reading it then, the transport would drop the connection and cut the response short.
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
