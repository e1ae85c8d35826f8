package console_test

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

const panicStack = `goroutine 41 [running]:
main.(*Labels).Print(0x0, {0xc000214000, 0x9})
	shop/shipping/labels.go:88 +0x1c
main.handle({0xb3f5a8, 0xc0001a2070}, {{0xc00002a1e0, 0x24}, ...})
	shop/shipping/main.go:42 +0x1a5`

// badNight is a shop's letters: an outage, a new bug and some steady noise.
func badNight() (letters []letter.Letter) {
	random := rand.New(rand.NewPCG(1, 2))
	between := func(from, to float64) func() float64 {
		return func() float64 { return from + (to-from)*random.Float64() }
	}
	for _, cause := range []struct {
		count     int
		consumer  string
		reason    letter.Reason
		errorText string
		hoursAgo  func() float64
	}{
		{412, "payments", letter.Exhausted, "charge order %d: card gateway: connection reset by peer", func() float64 { return max(0.01, 1.1*random.ExpFloat64()) }},
		{168, "shipping", letter.Exhausted, "label for order %d: panic: invalid memory address or nil pointer dereference", func() float64 { return 5.5 + 0.8*random.NormFloat64() }},
		{96, "checkout", letter.Rejected, `order %d: unknown currency "XBT"`, between(0, 11)},
		{37, "shipping", letter.Timeout, "reserve stock for order %d: context deadline exceeded", between(1.5, 3.5)},
		{14, "payments", letter.Malformed, "order %d: json: cannot unmarshal string into Go struct field Order.total", between(7, 11)},
	} {
		for range cause.count {
			order := 480000 + random.IntN(9000)
			body := fmt.Sprintf(`{"order":%d,"customer":{"id":"c-%d","country":"DE"},"items":[{"sku":"KB-204","quantity":2}],"total":129.90}`, order, order%977)
			l := newLetter(fmt.Sprintf(cause.errorText, order), body)
			l.Consumer, l.Reason, l.ErrorType = cause.consumer, cause.reason, "*fmt.wrapError"
			l.FailedAt = time.Now().Add(-time.Duration(cause.hoursAgo() * float64(time.Hour)))
			l.Function = letter.Function{Name: "siding-prod-" + l.Consumer, Version: "$LATEST", Build: "9c41f07be2d3", RequestID: l.ID}
			l.Message.Key, l.Message.Attributes = fmt.Sprint("c-", order%977), message.Attributes{{Name: "tenant", Value: "eu-shop"}}
			l.Message.Origin.SentAt = l.FailedAt.Add(-9 * time.Second)
			for l.Attempts < 3 {
				l.Attempts++
				started := l.FailedAt.Add(time.Duration(l.Attempts-3) * 3 * time.Second)
				l.History = append(l.History, letter.Run{Attempt: l.Attempts, Outcome: letter.OutcomeFailed, StartedAt: started, DurationMS: 40 + random.Int64N(300), Failure: l.Failure})
			}
			if l.Consumer == "shipping" {
				l.Stack, l.Message.Origin.Source = panicStack, message.Kafka
				l.Message.Origin.ARN = "arn:aws:kafka:eu-west-1:123456789012:cluster/shop/5c1e7d52-8a07-4b0e-9d55-0f3c1e6f4a21-3"
				l.Message.Origin.Kafka = message.KafkaOrigin{Topic: "orders", Partition: 2, Offset: int64(order), Timestamp: l.FailedAt.UnixMilli()}
			}
			letters = append(letters, l)
		}
	}
	return letters
}

// With SIDING_SCREENSHOTS set to a folder, this saves each page there.
func TestBrowserFitsEveryPageOnAPhone(t *testing.T) {
	t.Parallel()
	b, letters := newTab(t), badNight()
	letters[1].Message.Body = largeBody
	stage := plant(t, "prod", append(letters, newLetters(2, "refund 7: no such charge", `{"unfixed":true}`)...)...)
	stage.Consumers = slices.DeleteFunc(stage.Consumers, func(c settings.DeployedConsumer) bool { return !c.Archived })
	v := serve(t, stage, false).signIn()
	failed := v.confirm("/replay?cause=refund", nil)
	v.await(failed, "Letters failed again")
	v.await(v.confirm("/discard?cause=unmarshal", url.Values{"note": {"load test"}}), "14 discarded")
	b.follow(chromedp.Navigate(v.URL()))
	assert.Equal(t, v.base+"/", run(b, chromedp.Location()), "the token leaves the address")
	b.press("l")
	scrolled := run(b, chromedp.Evaluate[int](`scrollTo(0, 900), scrollY`))
	b.press(".")
	assert.Equal(t, []int{900, 900}, []int{scrolled, run(b, chromedp.Evaluate[int](`scrollY`))}, "a list keeps its place")
	checkPlaceAndSearchAreKept(b, v)
	checkALargeBodyIsShownWhole(b, v.base+"/letter?id="+letters[1].ID)
	checkAPhoneShowsWhatMatters(b, v)

	for name, path := range map[string]string{
		"causes": "/", "letters": "/letters?cause=" + letters[0].CauseID, "letter": "/letter?id=" + letters[412].ID,
		"discarded": "/letter?id=" + letters[len(letters)-1].ID, "preview": "/replay?since=8h", "edit": "/replay?edit=1&id=" + letters[0].ID,
		"failed": failed, "changes": "/changes", "consumers": "/consumers", "empty": "/letters?where=order+%3D%3D+1",
	} {
		run(b, chromedp.EmulateViewport(390, 800))
		b.follow(chromedp.Navigate(v.base + path))
		assert.Empty(t, run(b, chromedp.Evaluate[[]string](
			`[...document.querySelectorAll("html, .card")].filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.textContent.slice(0, 80))`)), name)
		if os.Getenv("SIDING_SCREENSHOTS") == "" {
			continue
		}
		b.photograph(name + "-narrow")
		run(b, chromedp.EmulateViewport(1280, 760))
		for _, theme := range []string{"light", "dark"} {
			run(b, chromedp.Evaluate[string](fmt.Sprintf(`document.documentElement.dataset.theme = %q`, theme)))
			b.photograph(name + "-" + theme)
		}
	}
}
