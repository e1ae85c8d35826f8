// Command handler is a consumer that fails as each message tells it to, and logs every run.
package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/siding-dlq/siding/shared/consumer"
)

type job struct {
	Consumer              string
	N                     int
	Work                  time.Duration
	Fault                 string
	Until                 time.Time
	Attempts              int
	OnceStep, CrashesOnce bool
}

func main() { consumer.Start(handle) }

var firstStep = consumer.Once(func(context.Context, consumer.Message[job]) error { return nil }, consumer.OnceOptions[job]{RunIfUnknown: true})

func handle(ctx context.Context, m consumer.Message[job]) error {
	j := m.Body
	if j.OnceStep {
		if err := firstStep(ctx, m); err != nil {
			return err
		}
	}
	if j.CrashesOnce && !m.MayHaveRun {
		os.Exit(1)
	}
	switch left := time.Until(j.Until); {
	case j.Fault == "changing" && left > 30*time.Second:
		j.Fault = "unreachable"
	case j.Fault == "flapping" && left/(5*time.Second)%2 == 0:
		j.Fault = ""
	}
	ok := j.Fault == "" || (j.Attempts > 0 && m.Attempt > j.Attempts) || (!j.Until.IsZero() && time.Now().After(j.Until))
	time.Sleep(j.Work)
	fmt.Printf(`{"ran":%q,"n":%d,"ok":%t,"at":%q}`+"\n", j.Consumer, j.N, ok, time.Now().Format(time.RFC3339Nano))
	switch {
	case ok:
		return nil
	case j.Fault == "crash":
		os.Exit(1)
	case j.Fault == "HTTP 500" || j.Fault == "flapping":
		return errors.New("save the order: HTTP 500")
	case j.Fault == "unreachable":
		return &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	}
	return errors.New("the order could not be saved")
}
