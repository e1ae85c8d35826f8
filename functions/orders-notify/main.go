// Command orders-notify is an example dead-letter handler. It tells the shop's staff about each order that the orders consumer
// dead-lettered. It always logs the order, and also posts it to the chat webhook in WEBHOOK_URL if that is set.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"os"

	"github.com/siding-dlq/siding/shared/consumer"
)

func main() { consumer.Start(notifier{webhook: os.Getenv("WEBHOOK_URL")}.handle) }

type notifier struct{ webhook string }

type event struct {
	OrderID string `json:"order_id"`
}

func (n notifier) handle(ctx context.Context, m consumer.Message[event]) error {
	cause := m.DeadLetter
	if cause == nil {
		return consumer.Permanent(errors.New("this consumer takes only the letters of another"))
	}
	if n.webhook != "" {
		// Escape the order's id, so that it cannot become a link or a mention.
		order := html.EscapeString(fmt.Sprintf("%.128s", m.Body.OrderID))
		if err := n.post(ctx, fmt.Sprintf("Order %s needs attention (%s). See: siding show %s", order, cause.Reason, cause.ID)); err != nil {
			return err
		}
	}
	m.Logger().Warn("order needs attention", "order_id", m.Body.OrderID, "reason", cause.Reason, "letter_id", cause.ID)
	return nil
}

func (n notifier) post(ctx context.Context, text string) error {
	body, err := json.Marshal(map[string]string{"text": text})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, n.webhook, bytes.NewReader(body))
	if err != nil {
		return errors.New("WEBHOOK_URL is not a URL")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // drop the URL, which is a secret and would be archived
	}
	if err != nil {
		return consumer.Unavailable(fmt.Errorf("call the webhook: %w", err))
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("the webhook answered %d", response.StatusCode)
	}
	return nil
}
