package supervisor

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"time"
)

const (
	// maxValueBytes limits the part of a report before its first stack, so
	// that a huge panic value leaves room for the stack.
	maxValueBytes = 8 << 10
	// reportLinger is how long the supervisor keeps reading the report pipe after the worker has ended. A limit is needed
	// because a program started by C code may hold the pipe open for ever. The limit is generous because a Lambda function with
	// little memory can go without CPU for hundreds of milliseconds.
	reportLinger = time.Second
)

// readReport starts reading what a worker writes directly to descriptor 2. Any lines before a crash report, such as a C
// library's output, are copied to log. After the worker has ended, call the returned function to get the report.
func readReport(pipe *os.File, log io.Writer) (finish func() []byte) {
	done := make(chan []byte)
	go func() { done <- extractReport(pipe, log) }()
	return func() []byte {
		_ = pipe.SetReadDeadline(time.Now().Add(reportLinger)) // pipes take deadlines
		return <-done
	}
}

// extractReport reads output to its end, and returns the crash report in it. A long line is read in several pieces. Only a
// line's first piece can be a report's heading or a stack's header. Later pieces may be part of a panic's value.
func extractReport(output io.Reader, log io.Writer) (report []byte) {
	lines, limit := bufio.NewReader(output), maxValueBytes
	for startsLine := true; ; {
		piece, err := lines.ReadSlice('\n')
		switch at := reportStart(piece); {
		case len(report) == 0:
			_, _ = log.Write(piece[:at]) // a broken log must not block the worker
			piece = piece[at:]
		case !startsLine || limit == maxReportBytes:
		case isStackHeader(piece):
			report, limit = append(bytes.TrimRight(report, "\n"), "\n\n"...), maxReportBytes
		case at == 0 && len(piece) > 0: // the earlier heading had no stack after it, so it was not a real report
			report = nil
		}
		if len(report) < limit {
			report = append(report, piece...)
		}
		if startsLine = err == nil; !startsLine && err != bufio.ErrBufferFull { //nolint:errorlint // ReadSlice returns it unwrapped
			return report
		}
	}
}

// reportStart returns the index in line at which a crash report begins, or len(line) if none does. The runtime does not start a
// new line first, so a report can follow other text.
func reportStart(line []byte) int {
	// A fatal signal's heading is like "SIGABRT: abort".
	if name, _, ok := bytes.Cut(line, []byte(": ")); ok && bytes.HasPrefix(name, []byte("SIG")) && !bytes.Contains(name, []byte(" ")) {
		return 0
	}
	at := len(line)
	for _, heading := range []string{"panic: ", "fatal error: "} {
		if i := bytes.Index(line[:at], []byte(heading)); i >= 0 {
			at = i
		}
	}
	return at
}

// isStackHeader reports whether a line starts a stack. A panic's value cannot fake such a line, because
// the runtime indents every line of the value but the first.
func isStackHeader(line []byte) bool {
	return bytes.HasPrefix(line, []byte("goroutine ")) || bytes.HasPrefix(line, []byte("runtime stack:"))
}

// withoutPanicValue removes the panic's value from a report, so that the report is safe to log. A value can appear after
// "panic:", and also after "fatal error: panic while printing panic value".
func withoutPanicValue(report []byte) []byte {
	stacksAt := 0
	for line := range bytes.Lines(report) {
		if isStackHeader(line) {
			break
		}
		stacksAt += len(line)
	}
	if bytes.Contains(report[:stacksAt], []byte("panic")) {
		return append([]byte("panic: (value not logged)\n\n"), report[stacksAt:]...)
	}
	return report
}
