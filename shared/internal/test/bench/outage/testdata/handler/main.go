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
	Consumer string
	N        int
	Work     time.Duration
	Fault    string
	Until    time.Time
	Attempts int
}

func main() { consumer.Start(handle) }

func handle(_ context.Context, m consumer.Message[job]) error {
	j := m.Body
	ok := j.Fault == "" || (j.Attempts > 0 && m.Attempt > j.Attempts) || (!j.Until.IsZero() && time.Now().After(j.Until))
	time.Sleep(j.Work)
	fmt.Printf(`{"ran":%q,"n":%d,"ok":%t,"at":%q}`+"\n", j.Consumer, j.N, ok, time.Now().Format(time.RFC3339Nano))
	switch {
	case ok:
		return nil
	case j.Fault == "crash":
		os.Exit(1)
	case j.Fault == "unreachable":
		return &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	}
	return errors.New("the order could not be saved")
}
