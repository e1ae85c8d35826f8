package supervisor

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"slices"
	"time"
)

// reportStarts are the ways in which the Go runtime begins a crash report.
var reportStarts = []string{"panic: ", "fatal error: ", "runtime: ", "unexpected fault address", "SIG"}

const (
	// maxValueBytes limits the part of a report before its first stack, so
	// that a huge panic value leaves room for the stack.
	maxValueBytes = 8 << 10
	// reportLinger is how long a pipe is read after its worker has ended. A
	// program that the worker started may hold the pipe open for ever.
	reportLinger = 100 * time.Millisecond
)

// readReport reads what a worker writes straight to descriptor 2. Lines before a
// crash report, such as a C library's, go to log. Call the returned function once
// the worker has ended, to get the report.
func readReport(pipe *os.File, log io.Writer) (finish func() []byte) {
	done := make(chan []byte)
	go func() {
		var report []byte
		limit := maxValueBytes
		for lines := bufio.NewReader(pipe); ; {
			line, err := lines.ReadSlice('\n')
			if isStackHeader(line) && len(report) > 0 && limit == maxValueBytes {
				report, limit = append(bytes.TrimRight(report, "\n"), "\n\n"...), maxReportBytes
			}
			switch startsReport := func(start string) bool { return bytes.HasPrefix(line, []byte(start)) }; {
			case len(report) == 0 && !slices.ContainsFunc(reportStarts, startsReport):
				_, _ = log.Write(line) // a broken log must not block the worker
			case len(report) < limit:
				report = append(report, line...)
			}
			if err != nil && err != bufio.ErrBufferFull { //nolint:errorlint // ReadSlice returns it unwrapped
				done <- report
				return
			}
		}
	}()
	return func() []byte {
		_ = pipe.SetReadDeadline(time.Now().Add(reportLinger)) // pipes take deadlines
		return <-done
	}
}

// isStackHeader relies on the runtime indenting every line of a panic's value but the first.
func isStackHeader(line []byte) bool {
	return bytes.HasPrefix(line, []byte("goroutine ")) || bytes.HasPrefix(line, []byte("runtime stack:"))
}

// SplitReport divides a crash report into its heading, which may hold a panic's
// value, and its stacks.
func SplitReport(report []byte) (heading, stacks []byte) {
	at := 0
	for line := range bytes.Lines(report) {
		if isStackHeader(line) {
			break
		}
		at += len(line)
	}
	return report[:at], report[at:]
}

func withoutPanicValue(report []byte) []byte {
	heading, stacks := SplitReport(report)
	if bytes.Contains(heading, []byte("panic: ")) {
		return append([]byte("panic: (value not logged)\n\n"), stacks...)
	}
	return report
}
