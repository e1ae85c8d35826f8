package local

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	fakelambda "github.com/siding-dlq/siding/shared/internal/emulate/lambda"
	"github.com/siding-dlq/siding/shared/internal/emulate/mappings"
	"github.com/siding-dlq/siding/shared/internal/emulate/shards"
)

// gateway is the one endpoint that functions and tools call in place of AWS.
// The fields above mu do not change once it is serving.
type gateway struct {
	listener        net.Listener
	server          http.Server
	region, account string
	// stores serves S3 and SSM. tables applies DynamoDB's limits, and forwards the calls that it accepts to stores.
	sqs, sns, stores, tables http.Handler
	kinesis                  http.Handler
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

func listen(ctx context.Context, address string) (*gateway, error) {
	if err := CheckListen(address); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	g := &gateway{listener: listener, region: Region, account: Account, pools: map[string]*fakelambda.Pool{}, callers: map[string]string{}}
	g.mappings, g.kinesis = mappings.New(time.Now), shards.Kinesis{}
	g.server.Handler, g.server.ReadHeaderTimeout = g, time.Minute
	return g, nil
}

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
	case serviceKinesis:
		backend = g.kinesis
	case serviceSSM:
		backend = g.stores
	case serviceLambda:
		backend = http.HandlerFunc(g.lambda)
	case serviceSTS:
		backend = http.HandlerFunc(g.callerIdentity)
	default:
		refuse(w, service, http.StatusBadRequest, "UnsupportedOperation", "The local stack serves SQS, S3, DynamoDB, SSM and parts of SNS, Kinesis, Lambda and STS, and not "+service+".")
		return
	}
	if g.latency > 0 && awsdeps.Sleep(r.Context(), g.latency) != nil {
		return
	}
	if err := g.observe(r, service, g.callers[keyID]); err != nil {
		refuse(w, service, http.StatusServiceUnavailable, "ServiceUnavailable", err.Error())
		return
	}
	backend.ServeHTTP(w, r)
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
