package local

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"sync"
	"time"

	fakelambda "github.com/siding-dlq/siding/shared/internal/emulate/lambda"
	"github.com/siding-dlq/siding/shared/internal/emulate/mappings"
)

// gateway is the one endpoint that functions and tools call in place of AWS.
// The fields above mu do not change once it is serving.
type gateway struct {
	listener        net.Listener
	server          http.Server
	region, account string
	// stores serves S3 and SSM, and is behind tables.
	sqs, sns, stores, tables http.Handler
	latency                  time.Duration
	discardCalls             bool
	// publish names the function that has a URL, if there is one.
	publish string
	// pools is keyed by function name. callers maps access key ids to function names.
	pools    map[string]*fakelambda.Pool
	callers  map[string]string
	mappings *mappings.Server

	mu    sync.Mutex
	calls []Call
	hook  func(Call) error
	// cannotList is true for each function whose role lacks s3:ListBucket.
	cannotList sync.Map
}

// CheckListen reports an address that a stack cannot listen on.
func CheckListen(address string) error {
	host, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return fmt.Errorf("listen on %q: it must be HOST:PORT, such as 127.0.0.1:4566", address)
	}
	if !isLoopback(host) {
		return fmt.Errorf("listen on %q: the local stack checks no credentials, so it takes only a loopback address, such as 127.0.0.1:4566", address)
	}
	return nil
}

func listen(ctx context.Context, address string) (*gateway, error) {
	if err := CheckListen(address); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	g := &gateway{listener: listener, region: Region, account: Account, pools: map[string]*fakelambda.Pool{}, callers: map[string]string{}}
	g.mappings = mappings.New(time.Now)
	g.server.Handler, g.server.ReadHeaderTimeout = g, time.Minute
	return g, nil
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func (g *gateway) close() error {
	err := g.server.Close()
	_ = g.listener.Close() // already closed, unless it was never served
	return err
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if fromWebPage(r) {
		http.Error(w, "The local stack answers only tools on this machine, at a loopback address.", http.StatusForbidden)
		return
	}
	service, keyID := serviceOf(r)
	var backend http.Handler
	switch service {
	case serviceSQS:
		backend = g.sqs
	case serviceSNS:
		backend = g.sns
	case serviceURL:
		backend = http.HandlerFunc(g.functionURL)
	case serviceS3:
		backend = g.objects(g.callers[keyID])
	case serviceDynamoDB:
		backend = g.tables
	case serviceSSM:
		backend = g.stores
	case serviceLambda:
		backend = http.HandlerFunc(g.lambda)
	case serviceSTS:
		backend = http.HandlerFunc(g.callerIdentity)
	default:
		refuse(w, service, http.StatusBadRequest, "UnsupportedOperation", "The local stack serves SQS, S3, DynamoDB, SSM and parts of SNS, Lambda and STS, and not "+service+".")
		return
	}
	if g.latency > 0 {
		select {
		case <-time.After(g.latency):
		case <-r.Context().Done():
			return
		}
	}
	if err := g.observe(r, service, g.callers[keyID]); err != nil {
		refuse(w, service, http.StatusServiceUnavailable, "ServiceUnavailable", err.Error())
		return
	}
	backend.ServeHTTP(w, r)
}

// fromWebPage reports whether a browser sent r, either across sites or through a
// host name that was rebound to loopback.
func fromWebPage(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	return !isLoopback(host) || r.Header["Origin"] != nil || r.Header["Sec-Fetch-Site"] != nil
}

// observe records a function's request and passes every request to the hook.
func (g *gateway) observe(r *http.Request, service, function string) error {
	g.mu.Lock()
	hook := g.hook
	g.mu.Unlock()
	record := function != "" && !g.discardCalls
	if !record && hook == nil {
		return nil
	}
	calls, err := g.describe(r, service)
	for _, call := range calls {
		call.Function = function
		if record {
			g.mu.Lock()
			g.calls = append(g.calls, call)
			g.mu.Unlock()
		}
		if hook != nil {
			err = errors.Join(err, hook(call))
		}
	}
	return err
}

// refuse answers with an error in the form that the service's SDK client reads.
func refuse(w http.ResponseWriter, service string, status int, code, message string) {
	type Error struct{ Code, Message string }
	type ErrorResponse struct{ Error Error }
	switch service {
	case serviceS3:
		writeXML(w, status, Error{code, message})
	case serviceSTS, serviceSNS:
		writeXML(w, status, ErrorResponse{Error{code, message}})
	default:
		w.Header().Set("X-Amzn-Errortype", code)
		writeJSON(w, status, map[string]string{"__type": code, "message": message})
	}
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v) // fails only if the caller has gone
}

func writeXML(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/xml")
	w.WriteHeader(status)
	_ = xml.NewEncoder(w).Encode(v) // fails only if the caller has gone
}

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
