// Package process is a consumer function's process: it puts the engine and
// its sources together, and serves Lambda's runtime with them.
package process

import (
	"os"

	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/source/crashwatch"
	"github.com/siding-dlq/siding/shared/internal/source/kafka"
	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq"
	"github.com/siding-dlq/siding/shared/internal/source/sqs"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// Assemble returns the engine of a consumer that lives in the given world.
func Assemble(s settings.Consumer, world awsdeps.Deps, handler engine.Handler) *engine.Engine {
	post := SenderOf(s, world)
	book := ledger.Ledger{Table: world.Table, Consumer: s.Name}
	var sources []engine.Source
	if s.Kafka != nil {
		sources = append(sources, &kafka.Source{Kafka: *s.Kafka, Sender: post, Ledger: book, Crashes: crashwatch.New(book, world.Now), Now: world.Now})
	}
	if s.RabbitMQ != nil {
		sources = append(sources, &rabbitmq.Source{RabbitMQ: *s.RabbitMQ, Sender: post, Crashes: crashwatch.New(book, world.Now), Now: world.Now})
	}
	// Every consumer reads SQS, if only its retry queue.
	sources = append(sources, &sqs.Source{Sender: post, Ledger: book, Now: world.Now})
	return engine.New(engine.Config{
		Settings:    s,
		Handler:     handler,
		Sources:     sources,
		SendLetters: post.SendLetters,
		Function:    letter.Function{Name: lambdacontext.FunctionName, Version: lambdacontext.FunctionVersion, Build: os.Getenv(settings.EnvBuild)},
		Now:         world.Now,
		Rand:        world.Rand,
		Log:         world.Logger().With("consumer", s.Name),
		Metrics:     world.Output,
	})
}

// SenderOf returns the sender of a consumer's parcels.
func SenderOf(s settings.Consumer, world awsdeps.Deps) handoff.Sender {
	return handoff.Sender{SQS: world.SQS, Spills: handoff.Spills{Store: world.Objects, Consumer: s.Name}, Queues: s.Queues}
}
