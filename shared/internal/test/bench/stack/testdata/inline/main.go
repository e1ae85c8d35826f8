// Command inline is the baseline: a plain Kafka function that retries in line,
// 3 attempts 1 s apart, and then drops the record. To be fair to it, a batch's
// keys all run at once, so a batch waits out its failures together.
package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
)

func main() {
	lambda.Start(func(event events.KafkaEvent) {
		byKey := map[string][]string{}
		for _, records := range event.Records {
			for _, r := range records {
				byKey[r.Key] = append(byKey[r.Key], r.Value)
			}
		}
		var keys sync.WaitGroup
		for _, values := range byKey {
			keys.Go(func() {
				for _, value := range values {
					for attempt := 1; !handle(value) && attempt < 3; attempt++ {
						time.Sleep(time.Second)
					}
				}
			})
		}
		keys.Wait()
	})
}

func handle(value string) (ok bool) {
	var drill struct {
		ID, Do  string
		SleepMS int `json:"sleep_ms"`
	}
	body, err := base64.StdEncoding.DecodeString(value)
	ok = err == nil && json.Unmarshal(body, &drill) == nil && drill.Do == "ok"
	fmt.Printf(`{"drill":%q,"ok":%t}`+"\n", drill.ID, ok)
	time.Sleep(time.Duration(drill.SleepMS) * time.Millisecond)
	return ok
}
