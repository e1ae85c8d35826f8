package engine

import (
	"errors"
	"net"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
)

// isUnreachable reports whether an error says that a dependency could not be
// reached or was throttling, which is seldom the message's fault.
func isUnreachable(err error) bool {
	if _, ok := errors.AsType[*net.OpError](err); ok {
		return true
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return true
	}
	_, isOperation := errors.AsType[*smithy.OperationError](err)
	if _, isAPI := errors.AsType[smithy.APIError](err); isAPI || isOperation {
		return awsretry.IsErrorRetryables(awsretry.DefaultRetryables).IsErrorRetryable(err) == aws.TrueTernary
	}
	// gRPC's errors are recognized by their fixed text, so that consumers need not link gRPC.
	return strings.Contains(err.Error(), "rpc error: code = Unavailable ")
}
