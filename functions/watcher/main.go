// Command watcher is the Lambda function of the second mapping on each Kafka topic. It ignores every
// batch, so that its mapping gives up only on a record that is too large for an event, and writes that
// to the stage's failure bucket.
package main

import "github.com/aws/aws-lambda-go/lambda"

func main() { lambda.Start(func() {}) }
