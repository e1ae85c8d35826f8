// Package archiver lets functions/archiver start the archiver.
package archiver

import "github.com/siding-dlq/siding/shared/internal/lambdas/archiver"

// Start runs the Lambda function. It does not return.
func Start() { archiver.Start() }
