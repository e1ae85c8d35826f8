package crashreport_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/internal/crashreport"
)

const (
	charge   = "goroutine 7 [running labels:{\"a\": \"(b)\"}]:\nmain.(*shop).charge(0x1, {0x2, 0x3})\n\t/app (old)/main.go:9 +0x25"
	mapWrite = "goroutine 8 [running]:\ninternal/runtime/maps.fatal({0x1?, 0x2?})\n\t/go/panic.go:1\nmain.count[...](...)\n\t/app/main.go:4"
	others   = "\n\ngoroutine 1 [select]:\nmain.main()\n\t/app/main.go:20\n"
)

var crashes = []struct{ status, report, kind, text, stack, place string }{
	{"exit status 0", "", "exit", "exited (exit status 0)", "", ""},
	{"exit status 2", "", "exit", "exited (exit status 2)", "", ""},
	{"exit status 1", "panic: only a line of output\n", "exit", "exited (exit status 1)", "", ""},
	{"signal: killed", "", "signal", "lack of memory", "", ""},
	{"signal: hangup", "", "signal", "killed (signal: hangup)", "", ""},
	{"exit status 2", "panic: GOTRACEBACK is none\n", "panic", "panic: GOTRACEBACK is none", "", ""},
	{"exit status 2", "panic: a\n\tgoroutine 9\n\n" + charge + others, "panic", "panic: a\n\tgoroutine 9", charge, "main.(*shop).charge"},
	{"exit status 2", "fatal error: concurrent map writes\n\n" + mapWrite + others, "fatal", "crashed: fatal error: concurrent map writes", mapWrite, "main.count[...]"},
	{"exit status 2", "fatal error: stack overflow\n\nruntime stack:\nruntime.throw()\n\n" + charge, "fatal", "stack overflow", charge, "main.(*shop).charge"},
	{"signal: aborted", "SIGABRT: abort\nPC=0x1\n\n" + charge, "fatal", "crashed: SIGABRT: abort", charge, "main.(*shop).charge"},
}

func TestParse(t *testing.T) {
	for _, want := range crashes {
		got := crashreport.Parse(want.status, want.report)
		assert.Equal(t, []string{want.kind, want.stack, want.place}, []string{got.Kind, got.Stack, got.Place}, want.report)
		assert.Contains(t, got.Text, want.text)
	}
}

func TestThePlaceOfARecoveredPanicIsWhereItBegan(t *testing.T) {
	const stack = "goroutine 7 [running]:\nmain.recoverer()\n\t/a.go:1\npanic({0x1, 0x2})\n\t/b.go:2\nruntime.goPanicIndex()\n\t/c.go:3\nmain.ship()\n\t/d.go:4"
	assert.Equal(t, "main.ship", crashreport.PlaceOf(stack))
}

func FuzzParse(f *testing.F) {
	for _, c := range crashes {
		f.Add(c.status, c.report)
	}
	f.Fuzz(func(t *testing.T, status, report string) {
		got := crashreport.Parse(status, report)
		assert.Contains(t, []string{"panic", "fatal", "exit", "signal"}, got.Kind)
		assert.NotEmpty(t, got.Text)
		assert.Contains(t, report, got.Stack)
		assert.Contains(t, got.Stack, got.Place)
		assert.NotRegexp(t, "[ \t\n]", got.Place)
	})
}
