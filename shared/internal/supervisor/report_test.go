package supervisor

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/crashreport"
)

const (
	stack    = "goroutine 7 [running]:\nmain.charge()\n\t/app/main.go:9 +0x25\n"
	panicked = "panic: no card\n\n" + stack
	secret   = "<4111>"
)

func extract(output string) (report, logged string) {
	var log bytes.Buffer
	return string(extractReport(strings.NewReader(output), &log)), log.String()
}

func TestAReportIsToldFromOtherOutput(t *testing.T) {
	for name, c := range map[string]struct{ logged, dropped, report string }{
		"nothing":                 {},
		"no crash":                {logged: "libfoo: ready\nSIGNAL HANDLERS: on\nruntime: 3 ms\nno newline"},
		"after lines":             {logged: "libfoo: ready\n", report: panicked},
		"after an unended line":   {logged: "loading... ", report: panicked},
		"after a lookalike":       {logged: "recovered a ", dropped: "panic: earlier\n", report: panicked},
		"a fatal error":           {logged: "runtime: goroutine stack exceeds 1000-byte limit\n", report: "fatal error: stack overflow\n\n" + stack},
		"a signal":                {report: "SIGABRT: abort\nPC=0x1\n\n" + stack},
		"a panic during a panic":  {report: "panic: first\n\tpanic: second\n\n" + stack},
		"a heading after a stack": {report: panicked + "fatal error: again\n"},
	} {
		report, logged := extract(c.logged + c.dropped + c.report)
		assert.Equal(t, c.report, report, name)
		assert.Equal(t, c.logged, logged, name)
	}
}

func TestAReportIsReadThoughAChildHoldsThePipe(t *testing.T) {
	reports, workersEnd, err := os.Pipe()
	require.NoError(t, err)
	defer reports.Close()
	defer workersEnd.Close()
	finish := readReport(reports, new(bytes.Buffer))
	// This is more than a pipe holds, so the write returns only once the report has been read.
	_, err = workersEnd.WriteString(panicked + strings.Repeat("\n", 2<<20))
	require.NoError(t, err)
	assert.Contains(t, string(finish()), panicked)
}

func TestAValueInAFatalErrorIsNotLogged(t *testing.T) {
	report := "fatal error: panic while printing panic value: " + secret + "\n\n" + stack
	assert.NotContains(t, string(withoutPanicValue([]byte(report))), secret)
}

// FuzzPanicValue checks that no value reaches the log or displaces the stack.
func FuzzPanicValue(f *testing.F) {
	f.Add("", uint16(0))
	f.Add("\ngoroutine 1 [running]:\nfake.place()\n", uint16(0))
	f.Add("\n\nruntime stack:\nfatal error: ", uint16(60_000))
	for _, atBufferEnd := range []string{"goroutine 1 ", "runtime stack:", "fatal error: ", "SIGABRT: "} {
		f.Add(atBufferEnd, uint16(4096-len("panic: ")))
	}
	f.Fuzz(func(t *testing.T, text string, padding uint16) {
		value := strings.Repeat("x", int(padding)) + strings.ReplaceAll(text, "\n", "\n\t") + secret
		report, logged := extract("panic: " + value + "\n\n" + stack)
		assert.Empty(t, logged)
		assert.Less(t, len(report), maxReportBytes)
		assert.Equal(t, "panic: (value not logged)\n\n"+stack, string(withoutPanicValue([]byte(report))))
		crash := crashreport.Parse("exit status 2", report)
		assert.Equal(t, []string{"panic", stack, "main.charge"}, []string{crash.Kind, crash.Stack, crash.Place})
	})
}
