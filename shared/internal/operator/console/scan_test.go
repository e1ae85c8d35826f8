package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
)

func TestBrowserFromAScanToAReplayedGroup(t *testing.T) {
	t.Parallel()
	const markup = `<img class=planted src=x>`
	b, queues, ctx := newTab(t), fakesqs.New(fakesqs.Options{}), t.Context()
	server := httptest.NewServer(queues)
	defer server.Close()
	require.NoError(t, queues.CreateQueue(ctx, "billing-dlq", nil))
	// With no visibility timeout, the trial's watch is at its shortest.
	require.NoError(t, queues.CreateQueue(ctx, "billing", map[string]string{
		"VisibilityTimeout": "0", "RedrivePolicy": `{"deadLetterTargetArn":"` + fakesqs.ARN("billing-dlq") + `","maxReceiveCount":1}`,
	}))
	client := sqsio.Client{API: queues.Client()}
	receive := func(hideFor time.Duration) (bodies []string) {
		records, _, err := client.Receive(ctx, "billing", "", hideFor)
		require.NoError(t, err)
		for _, r := range records {
			bodies = append(bodies, r.Body)
		}
		return bodies
	}
	var bodies []string
	for n := range 10 {
		bodies = append(bodies, fmt.Sprintf(`{"n":%d,"schema":%d,"note":%q}`, n, 3-n/8, markup))
		require.NoError(t, client.Send(ctx, "billing", []sqsio.Outgoing{{Body: bodies[n]}})[0].Err)
	}
	for len(receive(0)) > 0 { // the consumer fails them all
	}

	target := ops.Target{Archive: t.TempDir(), Endpoint: server.URL}
	_, err := ops.Scan(ctx, target, "billing-dlq", nil)
	require.NoError(t, err)
	folder, err := ops.Open(ctx, target)
	require.NoError(t, err)
	v := serve(t, folder, false).signIn()
	v.get("/consumers").is(http.StatusNotFound)

	b.follow(chromedp.Navigate(v.URL()))
	b.shows("#causes", "a redrive policy moved it from billing")
	b.click("#causes .row")
	b.shows("#common", `80% have schema = 3 100% have note = "`+markup)
	assert.Zero(t, run(b, chromedp.Evaluate[int](`document.querySelectorAll(".planted").length`)))
	b.photograph("common")
	b.click("#common a")
	b.shows("#summary", "8 open")
	b.press("r")
	b.shows("main", "The target is "+fakesqs.ARN("billing"))
	b.photograph("folder-preview")
	b.click("#confirm")
	var handled []string
	for deadline := time.Now().Add(patience); len(handled) < 8 && time.Now().Before(deadline); {
		handled = append(handled, receive(time.Hour)...)
	}
	assert.ElementsMatch(t, bodies[:8], handled)
	b.shows("#state", "sent")
	b.shows("#totals", "8 sent 8 not come back 0 failed again")
	b.click("#see")
	b.shows("#summary", "8 sent")
	b.click("#letters .row")
	b.shows("#status", "sent")

	depth, err := client.Depth(ctx, "billing-dlq")
	require.NoError(t, err)
	assert.Equal(t, []int{2, 0}, []int{depth.Ready, depth.InFlight})
}
