// Package process is the main program of a consumer function: it builds the engine with its
// sources and connects it to Lambda's runtime.
package process

import (
	"cmp"
	"log/slog"
	"os"

	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/brake"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/ratelimit"
	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/internal/source/registry"
	"github.com/siding-dlq/siding/shared/internal/strict"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// Assemble returns a consumer's engine.
func Assemble(s settings.Consumer, deps awsdeps.Deps, handler engine.Handler, o adapt.Options) *engine.Engine {
	shared := source.Deps{Sender: SenderOf(s, deps), Ledger: ledger.Ledger{Table: deps.Table, Consumer: s.Name}, Now: deps.Now}
	var sources []engine.Source
	for _, kind := range registry.Kinds {
		if own := kind.New(s, shared); own != nil {
			sources = append(sources, own)
		}
	}
	var outages *brake.Brake
	if s.Handling.Retry.Brake > 0 {
		outages = brake.New(s, shared.Ledger, deps.Now, deps.Rand)
	}
	var order *strict.Order
	if s.Handling.StrictOrder {
		order = &strict.Order{Ledger: shared.Ledger, Sender: shared.Sender, Now: deps.Now}
	}
	var batchHandler *engine.BatchHandler
	if o.BatchHandler != nil {
		batchHandler = o.BatchHandler(s.Handling)
	}
	log := loggerOf(s, deps, o)
	var limiter *ratelimit.Limiter
	if s.Handling.Rate.IsSet() {
		limiter = ratelimit.New(s.Handling.Rate, shared.Ledger, deps, log)
	}
	return engine.New(engine.Config{
		Settings:       s,
		Handler:        handler,
		BatchHandler:   batchHandler,
		Sources:        sources,
		SendLetters:    shared.Sender.SendLetters,
		Ledger:         shared.Ledger,
		StrictOrder:    order,
		Brake:          outages,
		Limiter:        limiter,
		Function:       letter.Function{Name: lambdacontext.FunctionName, Version: lambdacontext.FunctionVersion, Build: os.Getenv(settings.EnvBuild)},
		Now:            deps.Now,
		Rand:           deps.Rand,
		Log:            log,
		LogErrors:      o.LogErrors,
		FlushTelemetry: o.FlushTelemetry,
		Metrics:        deps.Output,
	})
}

func loggerOf(s settings.Consumer, deps awsdeps.Deps, o adapt.Options) *slog.Logger {
	return cmp.Or(o.Logger, deps.Logger()).With("consumer", s.Name)
}

// SenderOf returns the sender of a consumer's letters and envelopes.
func SenderOf(s settings.Consumer, deps awsdeps.Deps) handoff.Sender {
	return handoff.Sender{SQS: deps.SQS, Spills: handoff.Spills{Store: deps.Objects, Consumer: s.Name}, Queues: s.Queues}
}
