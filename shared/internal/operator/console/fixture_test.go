package console_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/operator/console"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	patience = 2 * time.Minute
	tick     = 50 * time.Millisecond
)

const stageFile = `
archive: {timeout: 5s}
consumers:
  checkout: {handler: ./testdata/shop, retry: {attempts: 2}, archive: {interval: 1s}}
  payments: {handler: ./testdata/shop}
  shipping: {handler: ./testdata/shop}
  audit: {handler: ./testdata/shop, archive: false}
  transfers: {handler: ./testdata/shop, sqs: {fifo: true}, strict_order: true}
`

// strictConsumer is blocked and paused by TestBrowserInAnIncident, so planted stages do not have it.
const strictConsumer = "transfers"

// stack runs stage local for all the tests.
var stack *local.Stack

func TestMain(m *testing.M) {
	if err := withStack(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withStack(m *testing.M) error {
	p, err := plan.Parse(ops.LocalStage, "local.yaml", []byte(stageFile))
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test",
		"AWS_REGION": local.Region, "AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull,
	} {
		err = errors.Join(err, os.Setenv(name, value))
	}
	if err != nil {
		return err
	}
	if stack, err = local.Start(context.Background(), local.Options{Plan: p}); err != nil {
		return err
	}
	m.Run()
	return stack.Close()
}

func open(t *testing.T, name string) *ops.Stage {
	t.Helper()
	stage, err := ops.Open(t.Context(), ops.Target{Stage: name, Endpoint: stack.Endpoint()})
	require.NoError(t, err)
	return stage
}

// plant makes a stage with an archive of its own, and stage local's consumers.
func plant(t *testing.T, name string, letters ...letter.Letter) *ops.Stage {
	t.Helper()
	running := open(t, ops.LocalStage)
	running.Name, running.Bucket = name, uuid.NewString()
	_, err := s3.NewFromConfig(stack.Config()).CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &running.Bucket})
	require.NoError(t, err)
	manifest := map[string]any{settings.StageParameter(name): running.Stage}
	for _, c := range running.Consumers {
		manifest[settings.ConsumerParameter(name, c.Name)] = c
	}
	for parameter, value := range manifest {
		text, err := json.Marshal(value)
		require.NoError(t, err)
		in := &ssm.PutParameterInput{Name: &parameter, Value: aws.String(string(text)), Type: "String", Overwrite: aws.Bool(true)}
		_, err = ssm.NewFromConfig(stack.Config()).PutParameter(t.Context(), in)
		require.NoError(t, err)
	}
	archiveLetters(t, running, letters...)
	planted := open(t, name)
	planted.Consumers = slices.DeleteFunc(planted.Consumers, func(c settings.DeployedConsumer) bool { return c.Name == strictConsumer })
	return planted
}

func archiveLetters(t *testing.T, stage *ops.Stage, letters ...letter.Letter) {
	t.Helper()
	objects := map[string]*archive.Object{}
	for _, l := range letters {
		if objects[archive.PrefixOf(l)] == nil {
			objects[archive.PrefixOf(l)] = &archive.Object{}
		}
		require.NoError(t, objects[archive.PrefixOf(l)].Add(l))
	}
	for _, object := range objects {
		key, data, err := object.Close()
		require.NoError(t, err)
		store(t, stage, key, data)
	}
}

func store(t *testing.T, stage *ops.Stage, key string, data []byte) {
	t.Helper()
	_, err := s3.NewFromConfig(stack.Config()).PutObject(t.Context(), &s3.PutObjectInput{Bucket: &stage.Bucket, Key: &key, Body: bytes.NewReader(data)})
	require.NoError(t, err)
}

func newLetter(errorText, body string) letter.Letter {
	m := message.Message{ID: uuid.NewString(), Body: body, Origin: message.Origin{Source: message.SQS}}
	return letter.New("payments", m, letter.Exhausted, letter.NewFailure(errorText, "", ""), time.Now().Add(-time.Minute))
}

func newLetters(n int, errorText, body string) (letters []letter.Letter) {
	for range n {
		letters = append(letters, newLetter(errorText, body))
	}
	return letters
}

func countWith(t *testing.T, stage *ops.Stage, status ops.Status) int {
	t.Helper()
	letters, _, err := stage.Letters(t.Context(), ops.Filter{Statuses: []ops.Status{status}})
	require.NoError(t, err)
	return len(letters)
}

// gated returns a body whose replay waits until release is called.
func gated(t *testing.T) (body string, release func()) {
	t.Helper()
	gate := filepath.Join(t.TempDir(), "gate")
	text, err := json.Marshal(map[string]string{"gate": gate})
	require.NoError(t, err)
	return string(text), func() { require.NoError(t, os.WriteFile(gate, nil, 0o600)) }
}

// visitor is a client of a console of the test's own.
type visitor struct {
	*console.Console
	t     *testing.T
	base  string
	token string
	// end stops the console, and returns what Serve did.
	end func() error
}

// serve starts a console, and does not sign in.
func serve(t *testing.T, stage *ops.Stage, readOnly bool) visitor {
	t.Helper()
	return serveWith(t, stage, console.Options{ReadOnly: readOnly})
}

func serveWith(t *testing.T, stage *ops.Stage, o console.Options) visitor {
	t.Helper()
	o.Listen, o.Patience = "127.0.0.1:0", cmp.Or(o.Patience, patience)
	c, err := console.Listen(t.Context(), stage, o)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- c.Serve(ctx) }()
	v := visitor{Console: c, t: t, end: sync.OnceValue(func() error { cancel(); return <-ended })}
	t.Cleanup(func() { _ = v.end() })
	v.base, _, _ = strings.Cut(c.URL(), "/?")
	return v
}

// signInAt keeps any token that the address's blank page holds, as its script does.
func (v visitor) signInAt(address string) visitor {
	v.t.Helper()
	v.token = ""
	blank := v.get(strings.TrimPrefix(address, v.base)).is(http.StatusOK)
	if found := regexp.MustCompile(`data-token="(\w+)"`).FindStringSubmatch(blank.body); found != nil {
		v.token = found[1]
	}
	return v
}

func (v visitor) signIn() visitor { v.t.Helper(); return v.signInAt(v.URL()) }

type answer struct {
	t          *testing.T
	status     int
	header     http.Header
	path, body string
}

// send takes headers as pairs of name and value.
func (v visitor) send(method, path string, form url.Values, headers ...string) answer {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.base+path, strings.NewReader(form.Encode()))
	require.NoError(v.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if v.token != "" {
		request.Header.Set("Authorization", "Bearer "+v.token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	require.NoError(v.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)
	return answer{v.t, response.StatusCode, response.Header, response.Request.URL.RequestURI(), string(body)}
}

func (v visitor) get(path string, headers ...string) answer {
	v.t.Helper()
	return v.send(http.MethodGet, path, nil, headers...)
}

// action returns where a preview's form goes.
func (v visitor) action(path string) string {
	v.t.Helper()
	action := regexp.MustCompile(`/changes/\w+`).FindString(v.get(path).is(http.StatusOK).body)
	require.NotEmpty(v.t, action)
	return action
}

// confirm agrees to a preview, and returns the path of its progress.
func (v visitor) confirm(path string, form url.Values) string {
	v.t.Helper()
	return v.send(http.MethodPost, v.action(path), form).is(http.StatusOK).path
}

func (v visitor) await(path, text string) (a answer) {
	v.t.Helper()
	for deadline := time.Now().Add(patience); !strings.Contains(a.text(), text); time.Sleep(tick) {
		require.True(v.t, time.Now().Before(deadline), "no %q in %s", text, a.text())
		a = v.get(path, "Cache-Control", "no-cache")
	}
	return a
}

var tags = regexp.MustCompile(`<[^>]*>`)

// text is what the page reads as.
func (a answer) text() string {
	return html.UnescapeString(strings.Join(strings.Fields(tags.ReplaceAllString(a.body, "")), " "))
}

func (a answer) is(status int, says ...string) answer {
	a.t.Helper()
	require.Equal(a.t, status, a.status, "%s: %s", a.path, a.text())
	for _, text := range says {
		assert.Contains(a.t, a.text(), text)
	}
	return a
}
