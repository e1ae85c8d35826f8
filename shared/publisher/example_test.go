package publisher_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/publisher"
	"github.com/siding-dlq/siding/shared/publisher/deployed"
	"github.com/siding-dlq/siding/shared/settings"
)

// In a consumer whose stage file entry has publishes_to: [orders].
func ExampleFromEnv() {
	ctx := context.Background()
	p, err := publisher.FromEnv(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.Publish(ctx, "orders", publisher.Message{Body: `{"type":"payment_due"}`, Delay: 30 * time.Minute}))
}

// In a program outside the stage.
func ExampleNew() {
	ctx := context.Background()
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		log.Fatal(err)
	}
	targets, err := deployed.Targets(ctx, cfg, "prod")
	if err != nil {
		log.Fatal(err)
	}
	p := publisher.New(cfg, targets)
	defer p.Close()
	fmt.Println(p.Publish(ctx, "orders", publisher.Message{Body: `{"type":"placed"}`}))
}

// A delay that the consumer cannot honour is refused, and never cut short.
func ExamplePublisher_Publish() {
	ctx, p := context.Background(), toMail(settings.Intake{MaxDelay: 15 * time.Minute})

	_, err := p.Publish(ctx, "mail", publisher.Message{Body: "welcome", Delay: 10 * time.Minute, TTL: time.Hour})
	fmt.Println(err)

	_, err = p.Publish(ctx, "mail", publisher.Message{Body: "reminder", Delay: 24 * time.Hour})
	if refusal, ok := errors.AsType[*publisher.DelayError](err); ok {
		fmt.Println("the longest delay is", refusal.Max)
	}
	// Output:
	// <nil>
	// the longest delay is 15m0s
}

// Some of a batch can fail while the rest is sent, so look at every result.
func ExamplePublisher_PublishBatch() {
	p := toMail(settings.Intake{MaxLength: 2})

	messages := []publisher.Message{{Body: "first"}, {Body: "second"}, {Body: "third"}}
	results, err := p.PublishBatch(context.Background(), "mail", messages)
	if err != nil {
		log.Fatal(err) // none was sent
	}
	for i, result := range results {
		fmt.Println(messages[i].Body, result.Err)
	}
	// Output:
	// first <nil>
	// second <nil>
	// third the queue of mail is at its max_length of 2
}

// A FIFO queue drops a second send with the same deduplication id, so a send can be retried safely.
func ExampleMessage_deduplicationID() {
	ctx, client := context.Background(), fakesqs.New(fakesqs.Options{}).Client()
	queue, err := client.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: new("mail.fifo"), Attributes: map[string]string{"FifoQueue": "true"}})
	if err != nil {
		log.Fatal(err)
	}
	p := toQueue(client, settings.Target{QueueURL: *queue.QueueUrl})

	for range 2 {
		if _, err := p.Publish(ctx, "mail", publisher.Message{Body: "welcome", Key: "user-7", DeduplicationID: "welcome-user-7"}); err != nil {
			log.Fatal(err)
		}
	}
	received, err := client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: queue.QueueUrl, MaxNumberOfMessages: 10})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(received.Messages), "message")
	// Output: 1 message
}

// toMail stands in for FromEnv, with one consumer whose queue is in memory.
func toMail(intake settings.Intake) *publisher.Publisher {
	client := fakesqs.New(fakesqs.Options{}).Client()
	queue, err := client.CreateQueue(context.Background(), &sqs.CreateQueueInput{QueueName: new("mail")})
	if err != nil {
		log.Fatal(err)
	}
	return toQueue(client, settings.Target{QueueURL: *queue.QueueUrl, Intake: intake})
}

func toQueue(client *sqs.Client, mail settings.Target) *publisher.Publisher {
	o := client.Options()
	cfg := aws.Config{Region: o.Region, BaseEndpoint: o.BaseEndpoint, HTTPClient: o.HTTPClient, Credentials: aws.AnonymousCredentials{}}
	return publisher.New(cfg, settings.Targets{ByName: map[string]settings.Target{"mail": mail}})
}
