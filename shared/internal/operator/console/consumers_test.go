package console_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

func TestBrowserShowsMappingsThatAreNotWorking(t *testing.T) {
	t.Parallel()
	// Other tests share the stack's mappings, so this one changes only what Lambda says of them.
	reports := map[string]string{
		"payments": `"State":"Enabled","LastProcessingResult":"PROBLEM: Connection error. Check the <img src=x> security group\u202e"`,
		"shipping": `"State":"Updating","LastModified":1700000000`,
	}
	target, err := url.Parse(stack.Endpoint())
	require.NoError(t, err)
	proxy, running := httputil.NewSingleHostReverseProxy(target), plant(t, "mappings")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, c := range running.Consumers {
			if report := reports[c.Name]; report != "" && r.URL.Query().Get("FunctionName") == c.Function {
				_, _ = io.WriteString(w, `{"EventSourceMappings":[{"UUID":"a","EventSourceArn":"`+c.Queues.Source.ARN+`",`+report+
					`},{"UUID":"b","EventSourceArn":"`+c.Queues.Retry.ARN+`","State":"Enabled"}]}`)
				return
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	stage, err := ops.Open(t.Context(), ops.Target{Stage: "mappings", Endpoint: server.URL})
	require.NoError(t, err)
	stage.Consumers[0].Function = "deleted"

	v := serve(t, stage, true).signIn()
	v.get("/consumers").is(http.StatusOK, "audit missing", "checkout running", "payments failing", "shipping changing",
		"Updating", "Check the <img src=x> security groupU+202E")

	b := newTab(t)
	b.follow(chromedp.Navigate(v.URL()))
	b.press("s")
	b.shows("#mappings", "<img src=x>")
	assert.Zero(t, run(b, chromedp.Evaluate[int](`document.querySelectorAll("main img").length`)))
	if os.Getenv("SIDING_SCREENSHOTS") != "" {
		b.photograph("mappings")
		run(b, chromedp.EmulateViewport(390, 800))
		b.photograph("mappings-narrow")
	}
}
