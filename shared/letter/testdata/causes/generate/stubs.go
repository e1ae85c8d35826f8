package main

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// reply is an HTTP client that answers every request itself.
type reply struct {
	status int
	body   string
}

func (r reply) Do(request *http.Request) (*http.Response, error) {
	header := http.Header{}
	header.Set("X-Amz-Request-Id", fill("<<caps>>"))
	header.Set("X-Amzn-Requestid", fill("<<uuid>>"))
	header.Set("X-Amz-Id-2", fill("<<base64>>"))
	return &http.Response{StatusCode: r.status, Header: header, Body: io.NopCloser(strings.NewReader(fill(r.body))), Request: request}, nil
}

func awsConfig(status int, body string) aws.Config {
	return aws.Config{Region: "eu-west-1", Credentials: aws.AnonymousCredentials{}, HTTPClient: reply{status, body}, RetryMaxAttempts: 1}
}

// failing is a transport that returns its error without dialling.
type failing struct{ error }

func (f failing) RoundTrip(*http.Request) (*http.Response, error) { return nil, f.error }

func post(url string, err error) error {
	return second((&http.Client{Transport: failing{err}}).Post(fill(url), "", nil))
}

// get calls a loopback server of its own.
func get(start func(*httptest.Server), client *http.Client, handler http.HandlerFunc) error {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	start(server)
	defer server.Close()
	return second(client.Get(server.URL + fill("/users/<<name>>?at=<<n>>")))
}
