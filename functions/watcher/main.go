// Command watcher is the Lambda function behind the second mapping on each Kafka topic. It accepts every
// batch and does nothing. So the only records that its mapping gives up on are those too large for Lambda,
// and Lambda writes them to the stage's failure bucket.
package main

import "github.com/aws/aws-lambda-go/lambda"

func main() { lambda.Start(func() {}) }
