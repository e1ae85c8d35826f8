package console_test

import (
	"io"
	"net/http"
	"os"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
)

func TestBrowserShowsMappingsThatAreNotWorking(t *testing.T) {
	t.Parallel()
	// Other tests share the stack's mappings, so this one changes only what Lambda says of them.
	reports := map[string]string{
		"payments": `"State":"Enabled","LastProcessingResult":"PROBLEM: Connection error. Check the <img src=x> security group\u202e"`,
		"shipping": `"State":"Updating","LastModified":1700000000`,
	}
	running := plant(t, "mappings")
	stage, n := throughNetwork(t, running.Name)
	n.set(func(w http.ResponseWriter, r *http.Request) bool {
		for _, c := range running.Consumers {
			if report := reports[c.Name]; report != "" && r.URL.Query().Get("FunctionName") == c.Function {
				_, _ = io.WriteString(w, `{"EventSourceMappings":[{"UUID":"a","EventSourceArn":"`+c.Queues.Source.ARN+`",`+report+
					`},{"UUID":"b","EventSourceArn":"`+c.Queues.Retry.ARN+`","State":"Enabled"}]}`)
				return true
			}
		}
		return false
	})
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
