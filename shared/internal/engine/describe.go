package engine

import "github.com/siding-dlq/siding/shared/letter"

// DescribeRun returns the outcome and failure that the engine records for a handler's error,
// so that middleware can report the same.
func DescribeRun(err error, timedOut bool) letter.Run { return resultOf(err, timedOut).Run }
