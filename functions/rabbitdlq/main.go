// Command rabbitdlq is the Lambda function that archives a RabbitMQ broker's own
// dead letters, and replays them to the queues that they died in.
package main

import "github.com/siding-dlq/siding/shared/entry/rabbitdlq"

func main() { rabbitdlq.Start() }
