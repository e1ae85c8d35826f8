package ledger

import (
	"sync/atomic"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"
)

// clockOffset is how far AWS's clock is ahead of this machine's, according to DynamoDB's latest response. The change log uses
// AWS's time, so that an operator whose clock is wrong cannot hide a change.
var clockOffset atomic.Int64

func noteClock(response middleware.Metadata) {
	if offset, known := awsmiddleware.GetAttemptSkew(response); known {
		clockOffset.Store(int64(offset))
	}
}

func awsTime(local time.Time) time.Time { return local.Add(time.Duration(clockOffset.Load())) }
