// Command webhooks posts each message to a customer's address.
package main

import (
	"context"
	"expvar"
	"log/slog"
	"net/http"
	"strings"

	"github.com/siding-dlq/siding/shared/consumer"
)

// Webhook is a message's JSON body.
type Webhook struct {
	URL string `json:"url"`
}

var (
	post   = http.Post
	posted = expvar.NewInt("posted")
)

func main() { consumer.Start(handle, consumer.AfterBatch(exportMetrics)) }

func handle(_ context.Context, m consumer.Message[Webhook]) error {
	posted.Add(1)
	resp, err := post(m.Body.URL, "application/json", strings.NewReader(m.Raw))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return consumer.CheckResponse(resp)
}

func exportMetrics(ctx context.Context) error {
	slog.InfoContext(ctx, "metrics", "posted", posted.Value())
	return nil
}
