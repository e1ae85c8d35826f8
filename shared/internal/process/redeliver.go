package process

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strconv"
	"sync/atomic"

	"github.com/siding-dlq/siding/shared/internal/supervisor"
)

// The parts of Lambda's Runtime API that a replacement worker calls directly.
const (
	envRuntimeAPI     = "AWS_LAMBDA_RUNTIME_API"
	nextPath          = "/2018-06-01/runtime/invocation/next"
	headerRequestID   = "Lambda-Runtime-Aws-Request-Id"
	headerFunctionARN = "Lambda-Runtime-Invoked-Function-Arn"
	headerTraceID     = "Lambda-Runtime-Trace-Id"
	headerDeadline    = "Lambda-Runtime-Deadline-Ms"
)

// runtimeTransport is used instead of http.DefaultTransport, which would obey HTTP_PROXY.
var runtimeTransport = &http.Transport{}

// resume takes over the invocation that an earlier worker left, if there is one.
func resume(journal *supervisor.Journal) error {
	inv, found := journal.Unfinished()
	if !found && supervisor.Final {
		if inv, found = reclaim(inv.RequestID); !found {
			os.Exit(0) // the next event would go to the dead worker's request, so the function must start again
		}
	}
	if !found {
		return nil
	}
	return redeliver(inv)
}

// redeliver makes aws-lambda-go receive an unfinished invocation as its first event, so that the invocation gets the usual
// context and options. To do so, it puts a proxy on loopback in front of the Runtime API. The proxy itself answers the first
// request for an event, and forwards the rest.
func redeliver(inv supervisor.Invocation) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("resume the invocation: %w", err)
	}
	api := &url.URL{Scheme: "http", Host: os.Getenv(envRuntimeAPI)}
	proxy := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(api) },
		Transport: runtimeTransport,
	}
	var delivered atomic.Bool
	serve := func(w http.ResponseWriter, r *http.Request) {
		wantsEvent := r.URL.Path == nextPath
		if !wantsEvent || delivered.Swap(true) {
			if wantsEvent && supervisor.Final {
				os.Exit(0) // one of reclaim's abandoned requests could take the next event
			}
			proxy.ServeHTTP(w, r)
			return
		}
		w.Header().Set(headerRequestID, inv.RequestID)
		w.Header().Set(headerFunctionARN, inv.FunctionARN)
		w.Header().Set(headerTraceID, inv.TraceID)
		w.Header().Set(headerDeadline, strconv.FormatInt(inv.Deadline.UnixMilli(), 10))
		_, _ = w.Write(inv.Event) // aws-lambda-go exits if it cannot read the event
	}
	go func() { _ = http.Serve(listener, http.HandlerFunc(serve)) }() // it serves until the process ends
	return os.Setenv(envRuntimeAPI, listener.Addr().String())
}
