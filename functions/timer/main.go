// Command timer is the Lambda function that carries waits of over 15 minutes.
package main

import "github.com/siding-dlq/siding/shared/entry/timer"

func main() { timer.Start() }
