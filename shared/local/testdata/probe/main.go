// Command probe is a function that does what its event says.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"
)

// It speaks the runtime API itself, so that it can exit at any step.
func main() {
	if os.Getenv("PROBE") == "unstartable" {
		os.Exit(1)
	}
	api := "http://" + os.Getenv("AWS_LAMBDA_RUNTIME_API") + "/2018-06-01/runtime/invocation/"
	for {
		next := must(http.Get(api + "next"))
		do := strings.Trim(string(must(io.ReadAll(next.Body))), `"`)
		if strings.Contains(do, `"body":"crash"`) { // a message from its queue
			do = "crash"
		}
		answer, err := act(do)
		path, body := "/response", must(json.Marshal(answer))
		if err != nil {
			path, body = "/error", must(json.Marshal(map[string]string{"errorType": "errorString", "errorMessage": err.Error()}))
		}
		posted := must(http.Post(api+next.Header.Get("Lambda-Runtime-Aws-Request-Id")+path, "application/json", bytes.NewReader(body)))
		posted.Body.Close()
		if do == "answer and exit" {
			os.Exit(0)
		}
	}
}

func act(do string) (any, error) {
	switch do {
	case "fail":
		return nil, errors.New("it failed")
	case "crash":
		fmt.Print("last words")
		os.Exit(1)
	case "hang":
		fmt.Println("hanging", os.Getpid())
		time.Sleep(time.Hour)
	case "environment":
		return os.Environ(), nil
	case "log":
		fmt.Println("START RequestId: the function's own")
		fmt.Fprint(os.Stderr, "\xff", strings.Repeat("x", 200_000), "\r\n")
	}
	return os.Getpid(), nil
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
