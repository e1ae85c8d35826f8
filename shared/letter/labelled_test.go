package letter_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/letter"
)

// labelledError is a line that testdata/causes/generate printed.
type labelledError struct {
	Part, Label, Text string
	Chain             []struct {
		ErrorCode   string `json:"error_code"`
		SQLState    string `json:"sql_state"`
		HTTPStatus  int    `json:"http_status"`
		StatusField int    `json:"status_field"`
		Errno       int
	}
}

// These stand for the libraries' errors, with the same methods and fields.
type (
	wrapper struct {
		text  string
		inner error
	}
	awsError struct {
		wrapper
		code string
	}
	sqlError struct {
		wrapper
		state string
	}
	responseError struct {
		wrapper
		status int
	}
	statusError struct {
		wrapper
		StatusCode int
	}
)

func (e wrapper) Error() string             { return e.text }
func (e wrapper) Unwrap() error             { return e.inner }
func (e awsError) ErrorCode() string        { return e.code }
func (e sqlError) SQLState() string         { return e.state }
func (e responseError) HTTPStatusCode() int { return e.status }

func (l labelledError) rebuild() (err error) {
	for i := len(l.Chain) - 1; i >= 0; i-- {
		switch link, w := l.Chain[i], (wrapper{l.Text, err}); {
		case link.ErrorCode != "":
			err = awsError{w, link.ErrorCode}
		case link.SQLState != "":
			err = sqlError{w, link.SQLState}
		case link.HTTPStatus != 0:
			err = responseError{w, link.HTTPStatus}
		case link.StatusField != 0:
			err = statusError{w, link.StatusField}
		case link.Errno != 0:
			err = wrapper{l.Text, syscall.Errno(link.Errno)}
		default:
			err = w
		}
	}
	return err
}

func failureOf(err error) letter.Failure {
	return letter.NewFailure(err.Error(), "", "").WithCodeOf(err)
}

func labelledErrors(t testing.TB) map[string][]labelledError {
	data, err := os.ReadFile("testdata/causes/errors.jsonl")
	require.NoError(t, err)
	parts := map[string][]labelledError{}
	for line := range strings.Lines(string(data)) {
		var l labelledError
		require.NoError(t, json.Unmarshal([]byte(line), &l))
		parts[l.Part] = append(parts[l.Part], l)
		if language, _, _ := strings.Cut(l.Label, "/"); slices.Contains([]string{"Chinese", "Japanese", "Korean", "Thai"}, language) {
			parts[l.Part+"-asian"] = append(parts[l.Part+"-asian"], l)
		}
	}
	require.NotEmpty(t, parts)
	return parts
}

func TestCausesMatchTheLabels(t *testing.T) {
	ways := map[string]func(labelledError) string{
		"chain": func(l labelledError) string { return failureOf(l.rebuild()).ToCause() },
		"text":  func(l labelledError) string { return letter.CauseOf(l.Text) },
	}
	for part, set := range labelledErrors(t) {
		for way, causeOf := range ways {
			t.Run(part+"/"+way, func(t *testing.T) {
				// Each error makes a pair with every earlier one in its group.
				var grouped, alike, right float64
				byCause, byLabel, byBoth := map[string]float64{}, map[string]float64{}, map[[2]string]float64{}
				for _, l := range set {
					cause := causeOf(l)
					both := [2]string{l.Label, cause}
					if byBoth[both] == 0 && byCause[cause]+byLabel[l.Label] > 0 {
						t.Logf("%s is split or merged: %s", l.Label, cause)
					}
					grouped, alike, right = grouped+byCause[cause], alike+byLabel[l.Label], right+byBoth[both]
					byCause[cause]++
					byLabel[l.Label]++
					byBoth[both]++
				}
				t.Logf("%d errors, %d labels: precision %.3f, recall %.3f", len(set), len(byLabel), right/grouped, right/alike)
				assert.GreaterOrEqual(t, right/grouped, 0.95, "precision")
				assert.GreaterOrEqual(t, right/alike, 0.95, "recall")
			})
		}
	}
}

func TestAFailureRecordsOnlyAShortCode(t *testing.T) {
	text := wrapper{text: "refused"}
	for want, err := range map[string]error{
		"NoSuchKey":        responseError{wrapper{"refused", awsError{text, "NoSuchKey"}}, 404},
		"SQLSTATE 23505":   fmt.Errorf("save: %w", sqlError{text, "23505"}),
		"HTTP 503":         statusError{text, 503},
		"HTTP 429":         errors.New("psp: status 429"),
		"HTTP 502":         errors.New("调用失败，状态码：502"),
		"gRPC Unavailable": errors.New("rpc error: code = Unavailable desc = down"),
		"MySQL 1062":       errors.New("Error 1062 (23000): Duplicate entry"),
		"errno 2":          fmt.Errorf("open: %w", syscall.ENOENT),
		"":                 awsError{text, "card 4242 of ann@example.com"},
	} {
		assert.Equal(t, want, failureOf(err).Code)
	}
}

func BenchmarkCauseOfAFailedRun(b *testing.B) {
	set := labelledErrors(b)["held-out"]
	for i := 0; b.Loop(); i++ {
		failureOf(set[i%len(set)].rebuild()).ToCause()
	}
}
