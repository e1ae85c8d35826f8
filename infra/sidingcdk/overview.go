package sidingcdk

import (
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/settings"
)

// overviewActions selects, by prefix, the read-only actions that cannot return a message's content.
var overviewActions = []string{
	"ssm:GetParametersByPath", "s3:ListBucket", "lambda:ListEventSourceMappings", "sqs:GetQueueAttributes", kmsDecrypt,
	"kafka:GetBootstrapBrokers", "kafka-cluster:Connect", "kafka-cluster:Describe",
}

// overviewStatements allow `siding status` and `siding groups`, but give no access to message bodies or error texts.
// So they leave out the letters and the ledger's retry histories.
func (s *Stage) overviewStatements(readOnly []statement) []statement {
	mayReadContent := func(action string) bool {
		return !slices.ContainsFunc(overviewActions, func(start string) bool { return strings.HasPrefix(action, start) })
	}
	return append(slices.DeleteFunc(slices.Clone(readOnly), func(each statement) bool { return slices.ContainsFunc(each.actions, mayReadContent) }),
		allow([]string{"s3:GetObject"}, s.objects(settings.SummariesPrefix)),
		s.onRows([]string{"dynamodb:Query", "dynamodb:BatchGetItem"}, settings.OverviewReads.Patterns()...),
	)
}
