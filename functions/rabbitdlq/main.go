// Command rabbitdlq is the Lambda function that archives the messages that a RabbitMQ broker dead-lettered,
// and replays them to their original queues.
package main

import "github.com/siding-dlq/siding/shared/entry/rabbitdlq"

func main() { rabbitdlq.Start() }
