package letter

import (
	"cmp"
	"errors"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// lazy compiles a pattern on first use, to keep it out of the cold start.
func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	// awsError matches the SDK's text from the operation to the end of the line.
	awsError  = lazy(`operation error ([\w ]+): (\w+), (?:[^\n]*?, )?https response error StatusCode: \d+, RequestID: [^,\n]*, (?:HostID: [^,\n]*, )?(?:api error )?([A-Z][\w.]*): ([^\n]*)`)
	iamAction = lazy(`perform: ([\w-]+:\w+)`)
	// shortCode is the shape of a code: a name, or a few digits and capitals.
	shortCode = lazy(`^(?:[A-Za-z][A-Za-z_.]{1,63}|[A-Z][A-Za-z]?\d{1,2}[A-Z][A-Za-z.]{2,60}|[0-9A-Z]{1,5})$`)
)

// codeTexts are the fixed forms in which libraries print a code, the most specific first.
// A pattern runs only on a text that contains its hint.
var codeTexts = []struct {
	hint, label string
	pattern     func() *regexp.Regexp
}{
	{"rpc error: ", "gRPC ", lazy(`rpc error: code = ([A-Za-z]{2,18}) desc`)},
	{"SQLSTATE ", "SQLSTATE ", lazy(`\(SQLSTATE ([0-9A-Z]{5})\)`)},
	{"pq: ", "SQLSTATE ", lazy(`pq: .* \(([0-9A-Z]{5})\)$`)},
	{"Error ", "MySQL ", lazy(`Error (\d{4}) \([0-9A-Z]{5}\): `)},
	{"tatus", "HTTP ", lazy(`[Ss]tatus ?(?:[Cc]ode)?[:= ]+([1-5]\d\d)\b`)},
	{"HTTP", "HTTP ", lazy(`HTTP ?([1-5]\d\d)\b`)},
	{"状态码", "HTTP ", lazy(`状态码[为:：= ]*([1-5]\d\d)\b`)},
	{"ステータス", "HTTP ", lazy(`ステータス(?:コード)?[:：= ]*([1-5]\d\d)\b`)},
	{"상태 코드", "HTTP ", lazy(`상태 코드[:= ]*([1-5]\d\d)\b`)},
}

// shortenAWS reduces an AWS SDK error to its operation, its code and any IAM action that was denied. The text that it drops
// holds only ids and quotations from the request.
func shortenAWS(text string) string {
	if !strings.Contains(text, "https response error") {
		return text
	}
	return awsError().ReplaceAllStringFunc(text, func(match string) string {
		parts := awsError().FindStringSubmatch(match)
		short := parts[1] + " " + parts[2] + ": " + parts[3]
		if action := iamAction().FindStringSubmatch(parts[4]); action != nil {
			short += " for " + action[1]
		}
		return short
	})
}

// codeInText returns the code that a library printed in an error text, or "".
func codeInText(text string) string {
	if strings.Contains(text, "https response error") {
		if parts := awsError().FindStringSubmatch(text); parts != nil && shortCode().MatchString(parts[3]) {
			return parts[3]
		}
	}
	for _, form := range codeTexts {
		if strings.Contains(text, form.hint) {
			if parts := form.pattern().FindStringSubmatch(text); parts != nil {
				return form.label + parts[1]
			}
		}
	}
	return ""
}

// WithCodeOf returns f with the error code found in err's chain, if any.
// If the cause does not mention that code, the code is appended to it.
func (f Failure) WithCodeOf(err error) Failure {
	label, code := codeInChain(err)
	if code == "" {
		// An errno's text already identifies it, so its number is not added to the cause.
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			f.Code = "errno " + strconv.Itoa(int(errno))
		}
		return f
	}
	f.Code = label + code
	if cause := f.ToCause(); !strings.Contains(cause, code) {
		f.Cause = cause + " (" + f.Code + ")"
	}
	return f
}

// codeInChain finds an error code in err's chain. It recognizes errors by their methods and fields, not their types, so that a
// consumer need not link the libraries that define them.
func codeInChain(err error) (label, code string) {
	var aws interface{ ErrorCode() string }
	if errors.As(err, &aws) && shortCode().MatchString(aws.ErrorCode()) {
		return "", aws.ErrorCode()
	}
	var sql interface{ SQLState() string }
	if errors.As(err, &sql) && shortCode().MatchString(sql.SQLState()) {
		return "SQLSTATE ", sql.SQLState()
	}
	for ; err != nil; err = errors.Unwrap(err) {
		if status := httpStatusOf(err); status >= 300 && status <= 599 {
			return "HTTP ", strconv.Itoa(status)
		}
	}
	return "", ""
}

func httpStatusOf(err error) int {
	value := reflect.Indirect(reflect.ValueOf(err))
	if !value.IsValid() {
		return 0 // a nil pointer
	}
	switch e := err.(type) { //nolint:errorlint // the caller does the unwrapping
	case interface{ HTTPStatusCode() int }:
		return e.HTTPStatusCode()
	case interface{ StatusCode() int }:
		return e.StatusCode()
	}
	number := func(name string) int {
		if field, found := value.Type().FieldByName(name); found && len(field.Index) == 1 && value.Field(field.Index[0]).CanInt() {
			return int(value.Field(field.Index[0]).Int())
		}
		return 0
	}
	if value.Kind() != reflect.Struct {
		return 0
	}
	return cmp.Or(number("StatusCode"), number("HTTPStatusCode"), number("Status"))
}
