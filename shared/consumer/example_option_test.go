package consumer_test

import (
	"context"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
)

// These examples run their handlers with package consumertest. consumer.Start takes the same options.

func printOrder(_ context.Context, m consumer.Message[Order]) error {
	fmt.Println("shipping", m.Body.ID)
	return nil
}

var anOrder = consumertest.Message{Body: `{"order_id":"o-1"}`}

func ExampleWithMiddleware() {
	announce := func(ctx context.Context, m consumer.Message[consumer.Undecoded], next func(context.Context) error) error {
		fmt.Println("attempt", m.Attempt)
		err := next(ctx)
		fmt.Println("error:", err)
		return err
	}
	consumertest.New(exampleT{}, printOrder, consumer.WithMiddleware(announce)).Run(anOrder)
	// Output:
	// attempt 1
	// shipping o-1
	// error: <nil>
}

func ExampleWithLogger() {
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: onlyAttribute("msg")}))
	handle := func(_ context.Context, m consumer.Message[Order]) error {
		m.Logger().Info("shipping")
		return nil
	}
	consumertest.New(exampleT{}, handle, consumer.WithLogger(logger)).Run(anOrder)
	// Output: msg=shipping
}

func ExampleWithErrorsLogged() {
	var logged strings.Builder
	logger := slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{ReplaceAttr: onlyAttribute("error")}))
	handle := func(context.Context, consumer.Message[Order]) error {
		return consumer.Permanent(errors.New("out of stock"))
	}
	consumertest.New(exampleT{}, handle, consumer.WithLogger(logger), consumer.WithErrorsLogged()).Run(anOrder)
	fmt.Println(strings.TrimSpace(logged.String()))
	// Output: error="out of stock"
}

func ExampleFlushTelemetry() {
	exportMetrics := func(context.Context) error {
		fmt.Println("exporting metrics")
		return nil
	}
	consumertest.New(exampleT{}, printOrder, consumer.FlushTelemetry(exportMetrics)).Run(anOrder, anOrder)
	// Output:
	// shipping o-1
	// shipping o-1
	// exporting metrics
}

func ExampleWithDecoder() {
	decodeXML := func(_ context.Context, raw string, body any) error { return xml.Unmarshal([]byte(raw), body) }
	consumertest.New(exampleT{}, printOrder, consumer.WithDecoder(decodeXML)).Run(consumertest.Message{Body: "<order><ID>o-1</ID></order>"})
	// Output: shipping o-1
}

func ExampleBase64() {
	decodeXML := func(_ context.Context, raw string, body any) error { return xml.Unmarshal([]byte(raw), body) }
	body := base64.StdEncoding.EncodeToString([]byte("<order><ID>o-1</ID></order>"))
	consumertest.New(exampleT{}, printOrder, consumer.WithDecoder(consumer.Base64(decodeXML))).Run(consumertest.Message{Body: body})
	// Output: shipping o-1
}

func ExampleWithUnwrapper() {
	fromForm := func(_ context.Context, raw string) (string, error) {
		if escaped, ok := strings.CutPrefix(raw, "payload="); ok {
			return url.QueryUnescape(escaped)
		}
		return raw, nil
	}
	consumertest.New(exampleT{}, printOrder, consumer.WithUnwrapper(fromForm)).Run(consumertest.Message{Body: "payload=" + url.QueryEscape(anOrder.Body)})
	// Output: shipping o-1
}

// Services can share their options as one.
func ExampleOptions() {
	standard := consumer.Options(consumer.WithErrorsLogged(), consumer.FlushTelemetry(func(context.Context) error {
		fmt.Println("exporting metrics")
		return nil
	}))
	consumertest.New(exampleT{}, printOrder, standard).Run(anOrder)
	// Output:
	// shipping o-1
	// exporting metrics
}

// These options take effect only on Lambda or the local stack.
func ExampleWithLambdaOptions() {
	consumer.Start(printOrder, consumer.WithLambdaOptions(lambda.WithEnableSIGTERM(func() { fmt.Println("shutting down") })))
}

func ExampleSkip() {
	handle := func(ctx context.Context, m consumer.Message[Order]) error {
		if strings.HasPrefix(m.Body.ID, "test-") {
			return consumer.Skip()
		}
		return printOrder(ctx, m)
	}
	got := consumertest.New(exampleT{}, handle).Run(consumertest.Message{Body: `{"order_id":"test-1"}`})
	fmt.Println("skipped:", got[0].Skipped)
	// Output: skipped: true
}

func ExampleWithCause() {
	handle := func(_ context.Context, m consumer.Message[Order]) error {
		return consumer.Permanent(consumer.WithCause("card declined", fmt.Errorf("the bank refused order %s", m.Body.ID)))
	}
	got := consumertest.New(exampleT{}, handle).Run(anOrder)
	fmt.Println(got[0].Letter.Cause)
	fmt.Println(got[0].Letter.Error)
	// Output:
	// card declined
	// the bank refused order o-1
}
