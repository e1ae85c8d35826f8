package process

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/siding-dlq/siding/shared/internal/supervisor"
)

const envRuntimeAPI = "AWS_LAMBDA_RUNTIME_API"

// redeliver makes an unfinished invocation the first that aws-lambda-go receives, so
// that it gets the same context and options as any other. Lambda's Runtime API
// cannot be asked for it again. So this process talks to the API through a proxy on
// loopback, which answers the first request for an event itself.
func redeliver(inv supervisor.Invocation) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("resume the invocation: %w", err)
	}
	api := &url.URL{Scheme: "http", Host: os.Getenv(envRuntimeAPI)}
	proxy := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(api) },
		Transport: &http.Transport{}, // not the default, which would obey HTTP_PROXY
	}
	var delivered atomic.Bool
	serve := func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/runtime/invocation/next") || delivered.Swap(true) {
			proxy.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Lambda-Runtime-Aws-Request-Id", inv.RequestID)
		w.Header().Set("Lambda-Runtime-Invoked-Function-Arn", inv.FunctionARN)
		w.Header().Set("Lambda-Runtime-Trace-Id", inv.TraceID)
		w.Header().Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(inv.Deadline.UnixMilli(), 10))
		_, _ = w.Write(inv.Event) // aws-lambda-go exits if it cannot read the event
	}
	go func() { _ = http.Serve(listener, http.HandlerFunc(serve)) }() // it serves until the process ends
	return os.Setenv(envRuntimeAPI, listener.Addr().String())
}
