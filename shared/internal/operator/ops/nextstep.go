package ops

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/smithy-go"
)

// Policy is one of the stage's IAM policies for people, named as in the stack's outputs.
type Policy string

// Each of these policies is needed by one kind of command. The stage's other policies appear only in NextStep's advice.
const (
	OverviewPolicy Policy = "Overview"
	ErasePolicy    Policy = "Erase"
)

// NeededFor marks err as coming from an action that requires policy p. It returns nil if err is nil.
func (p Policy) NeededFor(err error) error {
	if err == nil {
		return nil
	}
	return policyError{err, p}
}

// queuePolicy is the policy in docs/guides/scan.md. It does not belong to a stage.
const queuePolicy Policy = "Queue"

// queueAccess marks err, if there is one, as the error of a scan or of a folder's replay.
func queueAccess(err error) error { return queuePolicy.NeededFor(err) }

type policyError struct {
	error
	policy Policy
}

func (e policyError) Unwrap() error { return e.error }

// joinDistinct joins errors. If several have the same NextStep, it keeps only the first, because every call fails
// the same way when AWS is out of reach or the credentials have expired.
func joinDistinct(errs ...error) error {
	seen := map[string]bool{}
	return errors.Join(slices.DeleteFunc(errs, func(err error) bool {
		step := NextStep(err)
		repeated := step != "" && seen[step]
		seen[step] = true
		return repeated
	})...)
}

// NextStep returns advice for an error of AWS credentials, permissions or the network. It returns ""
// for other errors, which carry their own advice.
func NextStep(err error) string {
	if isUnanswered(err) {
		return "AWS cannot be reached from this machine: check its network, VPN and proxy, or that the local stack is running, and try again."
	}
	refusal, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return ""
	}
	switch refusal.ErrorCode() {
	case "ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired":
		return "Your AWS credentials have expired: run `aws sso login`, or get new ones, and run this again."
	case "InvalidClientTokenId", "UnrecognizedClientException", "InvalidAccessKeyId", "InvalidSignatureException", "SignatureDoesNotMatch":
		return "AWS does not accept these credentials: check AWS_PROFILE and this machine's clock, with `aws sts get-caller-identity`."
	case "AccessDenied", "AccessDeniedException", "Forbidden": // Forbidden is S3's answer to a HEAD request
		if needed, ok := errors.AsType[policyError](err); ok && needed.policy == queuePolicy {
			return "These credentials may not do that. A scan takes sqs:GetQueueUrl, GetQueueAttributes, ReceiveMessage and ChangeMessageVisibility. " +
				"A replay also takes sqs:DeleteMessage, and SendMessage and GetQueueAttributes on its target. Listing takes sqs:ListQueues."
		} else if ok {
			return fmt.Sprintf("These credentials may not do that. It takes the stage's %s policy: attach those in the stack's output SidingCLI%sPolicies….",
				strings.ToLower(string(needed.policy)), needed.policy)
		}
		return "These credentials may not do that. The stage's overview policy allows only status and counts by cause. " +
			"Reading letters takes its read-only policy, and changing anything takes its operator policy."
	default:
		return ""
	}
}
