// Command payments is an example consumer. It charges each payment once and refunds it once, at a
// provider that takes no idempotency key. docs/guides/payments.md walks through it.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/siding-dlq/siding/shared/consumer"
)

type payment struct {
	ID    string `json:"payment_id"`
	Cents int    `json:"cents"`
}

func main() {
	consumer.Start(handler(provider{os.Getenv("PROVIDER_URL"), &http.Client{Timeout: 2 * time.Second}}))
}

func handler(p provider) consumer.Handler[consumer.Undecoded] {
	id := func(m consumer.Message[payment]) string { return m.Body.ID }
	amount := func(m consumer.Message[payment]) string { return strconv.Itoa(m.Body.Cents) }
	return consumer.Router(consumer.ByField("type"),
		consumer.On("charge", consumer.Once(p.charge, consumer.OnceOptions[payment]{Key: id, Payload: amount})),
		consumer.On("refund", consumer.Once(p.refund, consumer.OnceOptions[payment]{Key: id, Payload: amount, Scope: "refund"})),
	)
}

// provider is a client of the payment provider.
type provider struct {
	url    string
	client *http.Client
}

func (p provider) charge(ctx context.Context, m consumer.Message[payment]) error {
	return p.post(ctx, "/charges", m.Body)
}

func (p provider) refund(ctx context.Context, m consumer.Message[payment]) error {
	return p.post(ctx, "/refunds", m.Body)
}

// post returns errors unchanged, so that consumer.Once can tell a refused request from a request whose response was lost.
func (p provider) post(ctx context.Context, path string, pay payment) error {
	body, err := json.Marshal(pay)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url+path, bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("check PROVIDER_URL: %w", err)
	}
	response, err := p.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return consumer.CheckResponse(response)
}
