// Command timer is the Lambda function that delays messages for longer than SQS's limit of 15 minutes.
package main

import "github.com/siding-dlq/siding/shared/entry/timer"

func main() { timer.Start() }
