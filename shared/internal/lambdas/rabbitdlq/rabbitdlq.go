// Package rabbitdlq is the Lambda function that consumes a RabbitMQ dead-letter queue. The source
// archives those messages without calling a handler, so the handler here sees only replays. It
// publishes each to the queue that dead-lettered it.
package rabbitdlq

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/config"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/process"
	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq"
	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq/rabbitclient"
	"github.com/siding-dlq/siding/shared/settings"
)

// Publish is the signature of [rabbitclient.Client.Publish].
type Publish func(ctx context.Context, queue string, messages ...amqp.Publishing) []error

// Handler returns a handler that republishes replays. While the broker is down, messages wait. A message that the broker
// refuses is dead-lettered again.
func Handler(publish Publish) engine.Handler {
	return func(ctx context.Context, call engine.Call) error {
		queue := rabbitmq.ReplayQueue(call.Message.Origin.RabbitMQ)
		if call.Replay == 0 {
			return consumer.Permanent(errors.New("only a replay is given back to the broker, and this is not one"))
		}
		if queue == "" {
			return consumer.Permanent(errors.New("it has no x-death header to say which queue it came from"))
		}
		p, err := publishingOf(*call.Message, call.Replay)
		if err != nil {
			return consumer.Permanent(err)
		}
		err = publish(ctx, queue, p)[0]
		refusal, refused := errors.AsType[*amqp.Error](err)
		switch {
		case errors.Is(err, rabbitclient.ErrDown):
			return consumer.Unavailable(err)
		case errors.Is(err, rabbitclient.ErrNoQueue), errors.Is(err, rabbitclient.ErrNoEndpoint):
			return consumer.Permanent(err)
		case refused && strings.Contains(refusal.Reason, "user_id"):
			// Dropping the user_id would get the message through, but consumers rely on it to identify the sender.
			return consumer.Permanent(fmt.Errorf("%w; to replay other users' messages, give the secret's user the impersonator tag", err))
		default:
			return err
		}
	}
}

// Start runs this Lambda function. It does not return.
func Start() { awsdeps.ExitIf(serve(), "consumer of dead letters") }

func serve() error {
	s, err := settings.FromEnv[settings.Consumer]()
	if err != nil {
		return err
	}
	if s.RabbitMQ == nil || !s.RabbitMQ.DeadLetters {
		return errors.New("this function is only for a consumer with rabbitmq.dead_letters")
	}
	cfg, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		return fmt.Errorf("load the AWS configuration: %w", err)
	}
	client := rabbitclient.New(cfg, s.RabbitMQ.Broker)
	return process.Serve(func(settings.Handling) engine.Handler { return Handler(client.Publish) }, adapt.Options{})
}
