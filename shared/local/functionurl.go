package local

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/google/uuid"

	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
)

// apiPrefix starts the paths that go to the publish function's URL.
const apiPrefix = "/api/"

// textType matches the content types whose bodies Lambda does not put in base64.
var textType = regexp.MustCompile(`(?i)^(text/|application/(json|javascript|xml)\b)`)

// functionURL emulates a function URL with IAM auth, where every caller is allowed.
func (g *gateway) functionURL(w http.ResponseWriter, r *http.Request) {
	fail := func(status int, message string) { writeJSON(w, status, map[string]string{"Message": message}) }
	pool := g.pools[g.publish]
	if pool == nil {
		fail(http.StatusNotFound, "This stage has no publish function: add `publish` to its stage file.")
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, poller.MaxEventBytes))
	event, _ := json.Marshal(g.urlEvent(r, body)) // strings always encode
	if err != nil || len(event) > poller.MaxEventBytes {
		fail(http.StatusRequestEntityTooLarge, "The request must be whole, and fit in an event of 6 MB.")
		return
	}
	// As on Lambda, the function keeps running if its caller disconnects.
	payload, err := pool.Invoke(context.WithoutCancel(r.Context()), event)
	var response events.LambdaFunctionURLResponse
	if err == nil {
		err = json.Unmarshal(payload, &response)
	}
	if body = []byte(response.Body); err == nil && response.IsBase64Encoded {
		body, err = base64.StdEncoding.DecodeString(response.Body)
	}
	if err != nil || response.StatusCode < 200 || response.StatusCode > 599 {
		fail(http.StatusBadGateway, "The function failed, or gave no HTTP response. Its log may say why.")
		return
	}
	w.Header().Set("Content-Type", "application/json")
	for name, value := range response.Headers {
		w.Header().Set(name, value)
	}
	w.WriteHeader(response.StatusCode)
	_, _ = w.Write(body) // fails only if the caller has gone
}

func (g *gateway) urlEvent(r *http.Request, body []byte) events.LambdaFunctionURLRequest {
	joined := func(values map[string][]string, rename func(string) string) map[string]string {
		flat := map[string]string{}
		for name, all := range values {
			flat[rename(name)] = strings.Join(all, ",")
		}
		return flat
	}
	e := events.LambdaFunctionURLRequest{
		Version: "2.0", RawPath: r.URL.EscapedPath(), RawQueryString: r.URL.RawQuery, Body: string(body),
		Headers: joined(r.Header, strings.ToLower), QueryStringParameters: joined(r.URL.Query(), strings.Clone),
		RequestContext: events.LambdaFunctionURLRequestContext{
			AccountID: g.account, RequestID: uuid.NewString(), DomainName: r.Host, TimeEpoch: time.Now().UnixMilli(),
			HTTP: events.LambdaFunctionURLRequestContextHTTPDescription{
				Method: r.Method, Path: r.URL.Path, Protocol: r.Proto, SourceIP: "127.0.0.1", UserAgent: r.UserAgent(),
			},
			Authorizer: &events.LambdaFunctionURLRequestContextAuthorizerDescription{
				IAM: &events.LambdaFunctionURLRequestContextAuthorizerIAMDescription{AccountID: g.account, UserARN: g.userARN()},
			},
		},
	}
	if len(body) > 0 && !textType.MatchString(r.Header.Get("Content-Type")) {
		e.Body, e.IsBase64Encoded = base64.StdEncoding.EncodeToString(body), true
	}
	return e
}
