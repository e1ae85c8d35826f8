package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/plan"
)

type localOptions struct {
	listen, logs, rabbitMQ, debug string
	brokers                       []string
	latency                       time.Duration
}

func (a *app) localCommand() *cobra.Command {
	var o localOptions
	verb := &cobra.Command{
		Use:   "local",
		Short: "Run a stage on this machine",
		Long: `Runs infra/stages/local.yaml, or the stage that you name, on this machine. It prints
"ready" once it takes requests, and rebuilds a function when you save its code. Its
queues and letters are lost when it stops.`,
		Example: `  siding local
  siding local --debug orders`,
		Args: arguments(0, 0),
		RunE: func(verb *cobra.Command, _ []string) error {
			if err := refuseFlags(verb, "endpoint", "json"); err != nil {
				return err
			}
			if err := o.check(); err != nil {
				return usageError{err}
			}
			return a.local(verb.Context(), o)
		},
	}
	verb.Flags().StringVar(&o.listen, "listen", ops.LocalAddress, "the loopback `ADDRESS` to serve on; port 0 picks a free one")
	verb.Flags().StringVar(&o.logs, "logs", "", "append the functions' log lines, unchanged, to `FILE` (default: show them on stderr)")
	verb.Flags().StringSliceVar(&o.brokers, "kafka", nil, "use these plaintext `BROKERS`, as HOST:PORT with commas between (default: an embedded broker)")
	verb.Flags().StringVar(&o.rabbitMQ, "rabbitmq", "", "feed RabbitMQ consumers from the broker at this AMQP `URL` (default: none)")
	verb.Flags().DurationVar(&o.latency, "latency", 0, "add this `DURATION`, such as 20ms, to each AWS call")
	verb.Flags().StringVar(&o.debug, "debug", "", "build this `CONSUMER` for Delve, lift its timeouts and print how to attach")
	return verb
}

func (o localOptions) check() error {
	if o.latency < 0 {
		return fmt.Errorf("--latency cannot be negative, and is %s", o.latency)
	}
	for _, broker := range o.brokers {
		host, port, err := net.SplitHostPort(broker)
		if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || host == "" {
			return fmt.Errorf("--kafka takes HOST:PORT, such as 127.0.0.1:9092, and not %q", broker)
		}
	}
	// The error leaves out the URL, which may hold a password.
	if u, err := url.Parse(o.rabbitMQ); o.rabbitMQ != "" && (err != nil || u.Scheme != "amqp" && u.Scheme != "amqps") {
		return errors.New("--rabbitmq takes an AMQP URL, such as amqp://guest:guest@127.0.0.1:5672/")
	}
	return local.CheckListen(o.listen)
}

func (a *app) local(ctx context.Context, o localOptions) (err error) {
	root, p, err := loadStage(a.target.Stage)
	if err != nil {
		return err
	}
	screen := &terminal{out: a.stderr}
	options := local.Options{
		Plan: p, StageFile: stageFile(root, a.target.Stage), Dir: root, Listen: o.listen, KafkaBrokers: o.brokers, RabbitMQ: o.rabbitMQ,
		Latency: o.latency, Debug: o.debug, DiscardCalls: true, Logs: screen, Progress: screen, Notifications: screen,
	}
	if o.logs != "" {
		file, openErr := os.OpenFile(o.logs, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if openErr != nil {
			return openErr
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		options.Logs = file
	}

	ctx, stop := interruptible(ctx)
	defer stop()
	stack, err := local.Start(ctx, options)
	switch {
	case err != nil && ctx.Err() != nil:
		return errInterrupted
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%s is in use, perhaps by another `siding local`: stop that, or choose another port with --listen", o.listen)
	case err != nil:
		return err
	}
	defer func() { err = errors.Join(err, stack.Close()) }()

	if _, err := fmt.Fprintf(a.stdout, "ready %s\n", stack.Endpoint()); err != nil {
		return err
	}
	_, _ = fmt.Fprintln(screen, localHint(p, stack.Endpoint()))
	if brokers := stack.KafkaBrokers(); len(brokers) > 0 {
		_, _ = fmt.Fprintf(screen, "Kafka is at %s.\n", strings.Join(brokers, ","))
	}
	if p.Publish != nil {
		_, _ = fmt.Fprintf(screen, "The publish function takes POST %s/api/message/send.\n", stack.Endpoint())
	}
	if err := stack.Watch(ctx); err != nil {
		// Keep running, because the stack and its letters are still useful.
		_, _ = fmt.Fprintf(screen, "Saving a file will not rebuild its handler: %v\n", err)
	}
	<-ctx.Done()
	return nil
}

func localHint(p *plan.Plan, endpoint string) string {
	command := "siding status"
	if p.Stage != ops.LocalStage {
		// The CLI supplies dummy credentials only for the stage named local.
		command = "AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test " + command + " --stage " + p.Stage
	}
	if p.Stage != ops.LocalStage || endpoint != "http://"+ops.LocalAddress {
		command += " --endpoint " + endpoint
	}
	return fmt.Sprintf("Stage %s is running; Ctrl-C stops it. In another terminal, try `%s`.", p.Stage, command)
}
