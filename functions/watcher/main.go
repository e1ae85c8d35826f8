// Command watcher is the Lambda function behind the second mapping on each Kafka topic. It accepts every batch and does
// nothing. Because it never fails, its mapping gives up only on records that are too large for Lambda. Lambda writes those
// records to the stage's failure bucket.
package main

import "github.com/aws/aws-lambda-go/lambda"

func main() { lambda.Start(func() {}) }
