package consumer_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"testing"
)

// exampleT stands in for the *testing.T that an example lacks.
type exampleT struct{ testing.TB }

func (exampleT) Helper()                           {}
func (exampleT) Output() io.Writer                 { return io.Discard }
func (exampleT) Context() context.Context          { return context.Background() }
func (exampleT) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

// onlyAttribute keeps one attribute of each log line, because times and ids differ from run to run.
func onlyAttribute(key string) func([]string, slog.Attr) slog.Attr {
	return func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == key {
			return a
		}
		return slog.Attr{}
	}
}
