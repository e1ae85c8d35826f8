package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/siding-dlq/siding/shared/consumer"
)

// errRefused is what dialling a closed port returns.
var errRefused = &net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}

// fail misbehaves as the drill says.
func (d *drill) fail() error {
	text := func(what string) string { return cmp.Or(d.Error, fmt.Sprintf("drill %q %s", d.ID, what)) }
	switch d.Do {
	case "permanent":
		return consumer.Permanent(errors.New(text("was rejected")))
	case "unavailable":
		return consumer.Unavailable(errors.New(cmp.Or(d.Error, "the drill's dependency is down")))
	case "unreachable":
		return rewordedError{errRefused, cmp.Or(d.Error, errRefused.Error())}
	case "panic":
		panic(text("panicked"))
	case "gopanic":
		go func() { panic(text("panicked")) }()
		fallthrough // wait for the panic, as returning could end the run first
	case "hang":
		time.Sleep(24 * time.Hour)
	case "crash":
		os.Exit(1)
	}
	return errors.New(text("failed"))
}

// rewordedError wraps an error and replaces its text.
type rewordedError struct {
	cause error
	text  string
}

func (e rewordedError) Error() string { return e.text }
func (e rewordedError) Unwrap() error { return e.cause }
