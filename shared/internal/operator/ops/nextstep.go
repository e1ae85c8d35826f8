package ops

import (
	"errors"

	"github.com/aws/smithy-go"
)

// NextStep returns advice for an AWS credentials or permissions error. It returns ""
// for other errors, which carry their own advice.
func NextStep(err error) string {
	refusal, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return ""
	}
	switch refusal.ErrorCode() {
	case "ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired":
		return "Your AWS credentials have expired: run `aws sso login`, or get new ones, and run this again."
	case "InvalidClientTokenId", "UnrecognizedClientException", "InvalidAccessKeyId", "InvalidSignatureException", "SignatureDoesNotMatch":
		return "AWS does not accept these credentials: check AWS_PROFILE and this machine's clock, with `aws sts get-caller-identity`."
	case "AccessDenied", "AccessDeniedException":
		return "These credentials may not do that: looking takes the stage's read-only policy, and changing anything takes its operator policy."
	default:
		return ""
	}
}
