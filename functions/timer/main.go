// Command timer is the Lambda function that carries waits of over 15 minutes.
package main

import "github.com/siding-dlq/siding/shared/internal/lambdas/timer"

func main() { timer.Start() }
