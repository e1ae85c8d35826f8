// Command payments-provider is a fake payment provider for the payments example. It carries out every
// request that it accepts, even a repeat, so its counts show any double charge.
//
//	POST /charges, POST /refunds   take {"payment_id": "p-1"}
//	GET /payments                  counts each payment's charges and refunds
//	PUT /mode/ok, down or slow     down answers 503; slow does the work and never answers
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8099", "the `ADDRESS` to listen on")
	flag.Parse()
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("ready http://%s\n", listener.Addr())
	p, routes := &provider{counts: map[string]map[string]int{}}, http.NewServeMux()
	routes.HandleFunc("POST /charges", p.take("charges"))
	routes.HandleFunc("POST /refunds", p.take("refunds"))
	routes.HandleFunc("GET /payments", p.list)
	routes.HandleFunc("PUT /mode/{mode}", p.setMode)
	log.Fatal((&http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}).Serve(listener))
}

type provider struct {
	mu   sync.Mutex
	mode string
	// counts is keyed by payment id, and then by "charges" or "refunds".
	counts map[string]map[string]int
}

func (p *provider) take(kind string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var payment struct {
			ID string `json:"payment_id"`
		}
		if body, err := io.ReadAll(r.Body); err != nil || json.Unmarshal(body, &payment) != nil || payment.ID == "" {
			http.Error(w, "the body must be JSON with a payment_id", http.StatusBadRequest)
			return
		}
		switch p.count(payment.ID, kind) {
		case "down":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "slow":
			<-r.Context().Done()
		}
	}
}

// count carries out a request, unless the provider is down, and returns the mode.
func (p *provider) count(id, kind string) (mode string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.mode != "down" {
		if p.counts[id] == nil {
			p.counts[id] = map[string]int{}
		}
		p.counts[id][kind]++
	}
	return p.mode
}

func (p *provider) list(w http.ResponseWriter, _ *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = json.NewEncoder(w).Encode(p.counts) // it fails only if the client has gone
}

func (p *provider) setMode(w http.ResponseWriter, r *http.Request) {
	mode := r.PathValue("mode")
	if !slices.Contains([]string{"ok", "down", "slow"}, mode) {
		http.Error(w, "the modes are ok, down and slow", http.StatusNotFound)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mode = mode
}
