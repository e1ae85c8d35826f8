// Package timer lets functions/timer start the timer.
package timer

import "github.com/siding-dlq/siding/shared/internal/lambdas/timer"

// Start runs the Lambda function. It does not return.
func Start() { timer.Start() }
