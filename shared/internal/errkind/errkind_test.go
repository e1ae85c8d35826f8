package errkind

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type labelled struct {
	text  string
	label meaning
}

// readLabelled reads a file with one error a line, under a [label]. In an error, \n is a line break.
func readLabelled(t testing.TB, path string) (set []labelled) {
	labels := map[string]meaning{"[other]": unrelated, "[not served]": refused, "[failed]": failed, "[unanswered]": unanswered}
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	var label meaning
	for line := range strings.Lines(string(data)) {
		line = strings.TrimSpace(line)
		if next, ok := labels[line]; ok {
			label = next
		} else if line != "" && line[0] != '#' {
			set = append(set, labelled{strings.ReplaceAll(line, `\n`, "\n"), label})
		}
	}
	require.NotEmpty(t, set)
	return set
}

func TestEveryTuningErrorHasItsLabel(t *testing.T) {
	for _, l := range readLabelled(t, "testdata/tuning.txt") {
		err := fmt.Errorf("ship order 7: %w", errors.New(l.text))
		assert.Equal(t, l.label.kind(), ofText(l.text), l.text)
		assert.Equal(t, l.label.kind(), Of(err), l.text)
		assert.Equal(t, l.label == unanswered, MayHaveTakenEffect(err), l.text)
	}
}

func TestHeldOutErrorsMeetTheTargets(t *testing.T) {
	paths, err := filepath.Glob("testdata/held-out-*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			var dependency, held, others, othersHeld, exact float64
			for _, l := range readLabelled(t, path) {
				got := scan(l.text)
				if got == l.label {
					exact++
				} else {
					t.Logf("%d, labelled %d: %s", got, l.label, l.text)
				}
				if l.label == unrelated {
					others, othersHeld = others+1, othersHeld+float64(min(got, 1))
				} else {
					dependency, held = dependency+1, held+float64(min(got, 1))
				}
				assert.False(t, l.label.kind() == InDoubt && got == refused, "in doubt, but called not served: %s", l.text)
			}
			t.Logf("held %v of a dependency's %v errors and %v of %v others; %v have their exact label", held, dependency, othersHeld, others, exact)
			assert.GreaterOrEqual(t, held/dependency, 0.95)
			assert.LessOrEqual(t, othersHeld/others, 0.05)
		})
	}
}

func TestJoiningErrorsKeepsTheStrongestMeaning(t *testing.T) {
	set := readLabelled(t, "testdata/tuning.txt")
	for _, a := range set {
		for _, b := range set {
			want := max(a.label, b.label)
			require.Equal(t, want, inspect(errors.Join(errors.New(a.text), errors.New(b.text))), "%q, %q", a.text, b.text)
			require.Equal(t, want, scan(a.text+"; "+b.text), "%q, %q", a.text, b.text)
		}
	}
}

func TestErrorsOfARealClient(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/drop" {
			panic(http.ErrAbortHandler)
		}
		<-r.Context().Done()
	}))
	defer server.Close()
	get := func(client *http.Client, path string) error {
		response, err := client.Get(server.URL + path)
		if err == nil {
			response.Body.Close()
		}
		return err
	}
	dropped := get(server.Client(), "/drop")
	slow := get(&http.Client{Transport: &http.Transport{ResponseHeaderTimeout: time.Millisecond}}, "/slow")
	_, noTimeToDial := (&net.Dialer{Deadline: time.Unix(1, 0)}).Dial("tcp", server.Listener.Addr().String())
	for err, want := range map[error]Kind{dropped: InDoubt, slow: InDoubt, noTimeToDial: NotServed} {
		assert.Equal(t, want, Of(err), err)
		assert.Equal(t, want, ofText(err.Error()), err)
	}
}

// hiding leaves the error that it wraps out of its text.
type hiding struct{ inner error }

func (h hiding) Error() string { return "could not charge" }
func (h hiding) Unwrap() error { return h.inner }

type sqlError string

func (e sqlError) Error() string    { return "pq: das Datenbanksystem startet" }
func (e sqlError) SQLState() string { return string(e) }

type googleError int

func (e googleError) Error() string { return "no" }
func (e googleError) HTTPCode() int { return int(e) }

type endless struct{}

func (e endless) Error() string { return "HTTP 503" }
func (e endless) Unwrap() error { return e }

func TestOfReadsWhatTheTextLeavesOut(t *testing.T) {
	dial := &net.OpError{Op: "dial", Net: "tcp", Err: os.ErrDeadlineExceeded}
	read := &net.OpError{Op: "read", Net: "tcp", Err: os.ErrDeadlineExceeded}
	response := &smithyhttp.ResponseError{Response: &smithyhttp.Response{Response: &http.Response{StatusCode: http.StatusBadGateway}}, Err: io.EOF}
	for name, c := range map[string]struct {
		err  error
		want Kind
	}{
		"nil":                {nil, Other},
		"a context's error":  {hiding{context.DeadlineExceeded}, Other},
		"a dial":             {hiding{dial}, NotServed},
		"a read":             {hiding{read}, InDoubt},
		"a request":          {hiding{&url.Error{Op: "Post", URL: "https://a.example", Err: io.EOF}}, InDoubt},
		"one of two":         {errors.Join(dial, hiding{read}), InDoubt},
		"two dials":          {errors.Join(dial, dial), NotServed},
		"a SQLSTATE":         {sqlError("57P03"), NotServed},
		"another SQLSTATE":   {sqlError("23505"), Other},
		"an AWS code":        {hiding{&smithy.GenericAPIError{Code: "Throttling"}}, NotServed},
		"an AWS status":      {hiding{response}, InDoubt},
		"a Google status":    {googleError(429), NotServed},
		"a nil pointer":      {fmt.Errorf("HTTP 504: %w", (*url.Error)(nil)), InDoubt},
		"an endless wrapper": {endless{}, NotServed},
	} {
		assert.Equal(t, c.want, Of(c.err), name)
	}
}

func TestKindString(t *testing.T) {
	assert.Equal(t, "other, not served, in doubt", fmt.Sprintf("%v, %v, %v", Other, NotServed, InDoubt))
}

func FuzzText(f *testing.F) {
	for _, l := range readLabelled(f, "testdata/tuning.txt") {
		f.Add(l.text)
	}
	f.Add("\xff；x://")
	f.Fuzz(func(t *testing.T, text string) {
		assert.Equal(t, InDoubt, ofText(text+"\nHTTP 504"))
	})
}

// Ten times the text should take ten times as long, whatever it repeats.
func BenchmarkErrorKind(b *testing.B) {
	b.Run("typical", func(b *testing.B) {
		set := readLabelled(b, "testdata/tuning.txt")
		for i := 0; b.Loop(); i++ {
			ofText(set[i%len(set)].text)
		}
	})
	for _, unit := range []string{`{"sku":"A-17","Note":"leave at the door"},`, "订单8000不存在", "error with a ", "a", "status        ", "x://"} {
		for _, size := range []int{200_000, 2_000_000} {
			text := strings.Repeat(unit, size/len(unit))
			b.Run(fmt.Sprintf("%.8s/%d", unit, size), func(b *testing.B) {
				for b.Loop() {
					ofText(text)
				}
			})
		}
	}
	b.Run("building the table", func(b *testing.B) {
		for b.Loop() {
			buildPhrases()
		}
	})
}

func ofText(text string) Kind { return Of(errors.New(text)) }
